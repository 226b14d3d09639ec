//! The arguments of `run`, `--set` and `--expect`.

use serde_json::json;
use warplab::ndarray::array;

use super::{KERNELS, Rig, on_both_backends, one_block};

on_both_backends!(
    a_buffer_is_updated_in_place,
    small_numbers_and_structs_arrive,
    variables_are_filled,
    results_are_held_against_expected_values
);

fn a_buffer_is_updated_in_place(backend: &'static str) {
    let rig = Rig::on(backend);
    let folder = rig.folder.write("y.csv", "1,2\n3,4\n");
    let json = rig.run(3, "scale inout=y.csv f32=2", "pass");
    assert_eq!(json["results"], json!({"y.csv": [[2, 4], [6, 4]]}));
    assert_eq!((&json["warnings"], folder.read("y.csv")), (&json!([]), "1,2\n3,4\n".into()));

    let json = rig.run(2, "scale inout=1,2:f32,new.txt f32=3", "pass");
    assert_eq!(json["results"], json!({"new.txt": [3, 6]}));
    assert_eq!(folder.read("new.txt"), "3.0\n6.0\n");
    assert_eq!(rig.run(1, "scale inout=1,2 f32=3", "pass")["results"]["argument1"], json!([3, 2]));
    rig.run(1, "scale inout=new.txt,new.txt f32=3", "pass");
    assert_eq!(folder.read("new.txt"), "9.0\n6.0\n");
    let json = rig.run(1, "total inout=new.txt inout=new.txt", "pass");
    assert_eq!(json["results"], json!({"new.txt": [9, 6], "argument2": [18, 6]}));
}

fn small_numbers_and_structs_arrive(backend: &'static str) {
    let rig = Rig::on(backend);
    let result = |arguments: &str| rig.run(1, arguments, "pass")["results"]["o.npy"].clone();
    assert_eq!(
        result(
            "small out=o.npy:f64:7 u8=0xff i8=-128 u16=65535 i16=-3 f16=1.00048829 bf16=0.1 bool=true"
        ),
        json!([255, -128, 65535, -3, 1.0009765625, 0.10009765625, 1])
    );
    assert_eq!(result("mixed struct=u8=7,f64=0.5,out=o.npy:f32:3,i16=-2"), json!([7, 0.5, -2]));
    assert_eq!(result("aligned struct=u32=4,u32=5,f32=0.5 out=o.npy:f32:1"), json!([22.5]));
    let fields: Vec<String> = (0..40).map(|value| format!("f32={value}")).collect();
    assert_eq!(
        result(&format!("last_of struct={} out=o.npy:f32:1", fields.join(","))),
        json!([39])
    );
    let json = rig.run(1, "mixed struct=bool=1,f64=2,inout=0,0,0,4,i16=3", "pass");
    assert_eq!(json["results"]["argument1.3"], json!([1, 2, 3, 4]));
}

fn variables_are_filled(backend: &'static str) {
    let rig = Rig::on(backend);
    rig.folder.write("w.txt", "0.5 2 3");
    let result = |flags: &str| {
        rig.run(4, &format!("weigh inout=2,2,2,2 {flags}"), "pass")["results"]["argument1"].clone()
    };
    assert_eq!(result(""), json!([18, 18, 18, 200]));
    for name in ["WEIGHTS", "filters::WEIGHTS", "_ZN7filters7WEIGHTSE"] {
        assert_eq!(result(&format!("--set {name}=w.txt --set offset=-1")), json!([0, 3, 5, 199]));
    }
    assert_eq!(
        result("--set WEIGHTS=struct=f32=1,f32=2 --set offset=i32=1"),
        json!([3, 5, 19, 201])
    );
    let json = rig.run(1, "weigh inout=2 --set unused::WEIGHTS=w.txt --set WEIGHTS=1:f64", "fail");
    assert_eq!(json["notes"][1], "`weigh` does not use `unused::WEIGHTS`");
    assert_eq!(json["notes"][2], "--set fills the first 8 of the 16 bytes of `WEIGHTS`");
    assert_eq!(json["faults"][0]["array"], "WEIGHTS");
}

fn results_are_held_against_expected_values(backend: &'static str) {
    let rig = Rig::on(backend);
    let folder = rig.folder.write("y.csv", "0.1,2\n100,nan\ninf,0");
    let want = array![[0.1, 2.01], [101.0, f64::NAN], [f64::INFINITY, 0.0]];
    ndarray_npy::write_npy(folder.path("want.npy"), &want).unwrap();
    let run = |flags: &str, status| {
        rig.run(6, &format!("scale inout=y.csv,z.npy f32=1 --expect {flags}"), status)
    };
    let json = run("z.npy=want.npy", "fail");
    let fault = &json["faults"][0];
    assert_eq!(
        (&fault["kind"], &fault["array"], &fault["index"]),
        (&json!("wrong-result"), &json!("y"), &json!(1))
    );
    assert_eq!(
        fault["message"],
        "y[0][1] is 2, and should be 2.01; 2 of 6 elements are wrong; at worst, y[1][0] is 100, and should be 101"
    );
    assert!(json["results"]["z.npy"].is_array() && !folder.path("z.npy").exists());
    assert_eq!(run("y.csv=want.npy --rtol 0.006", "fail")["faults"][0]["index"], 2);
    run("y=want.npy --atol 0.5", "fail");
    for wrong in ["0.1,2,100,0,inf,0", "0.1,2,100,nan,-inf,0", "0.1,2,100,nan,inf,inf"] {
        run(&format!("z={wrong} --atol 1e30 --rtol 1"), "fail");
    }
    run("z.npy=want.npy --rtol 0.006 --atol 0.5", "pass");
    run("z.npy=0.1,2,100,nan,inf,0", "pass");
    assert!(folder.path("z.npy").exists());
}

#[test]
fn whole_numbers_are_compared_without_rounding() {
    let rig = Rig::on("sim");
    let run = |last: u8, status| {
        let kept = "scale inout=9007199254740993:u64 f32=1 --expect argument1=900719925474099";
        rig.run(1, &format!("{kept}{last}"), status)
    };
    run(3, "pass");
    run(2, "fail");
}

#[test]
fn the_block_may_be_left_to_the_kernel() {
    let rig = Rig::on("sim");
    let run = "run --ptx kernels.ptx --entry scale --grid 1 inout=1,1,1 f32=2";
    rig.folder.refuses(run, "give --block");
    rig.folder.write("kernels.ptx", KERNELS.replace("\n)\n{", "\n) .reqntid 2\n{"));
    assert_eq!(rig.json(run, "pass")["results"]["argument1"], json!([2, 2, 1]));
}

#[test]
fn what_does_not_suit_is_refused_and_nothing_is_replaced() {
    let folder = Rig::on("sim").folder;
    folder.write("a.txt", "1").write("b.txt", "2");
    for (arguments, words) in [
        ("scale in=1 u8=256", "fits u8"),
        ("scale in=1 f16=70000", "fits f16"),
        ("scale in=1 bool=2", "not true or false"),
        ("scale in=1 f16=1", "should be f32, and is f16"),
        ("scale in=1 struct=", "field 1"),
        ("scale in=1 struct=f32=1,2", "field 2"),
        ("scale in=1 struct=struct=f32=1", "inner struct"),
        ("aligned struct=u32=1,f64=1,u8=1 in=1", "should be b8[16], and is a struct of 24 bytes"),
        ("scale inout=a.txt,a.doc f32=1", "its extension"),
        ("scale inout=missing.npy f32=1", "missing.npy"),
        ("weigh in=1 --set WEIGHT=1", "it has `offset`, `filters::WEIGHTS`"),
        ("scale in=1 f32=1 --set WEIGHTS=1", "could be any of"),
        ("weigh in=1 --set WEIGHTS=1,2,3:f64", "has 16 bytes, and 3 of f64 take 24"),
        ("weigh in=1 --set offset=0.5", "does not fit"),
        ("weigh in=1 --set WEIGHTS=struct=in=1", "no buffer"),
        ("scale in=a.txt f32=1 --expect a.txt=1", "there is no result"),
        ("scale inout=a.txt f32=1 --expect c.txt=1", "one of the results a.txt"),
        (
            "scale zeros=c.npy:f32:2x3 f32=1 --expect 'c=1 2; 3 4; 5 6'",
            "is 2x3, and its expected values are 3x2",
        ),
        ("scale inout=a.txt f32=1 --expect a=1 --rtol -1", "a tolerance"),
        ("scale inout=a.txt f32=1 --expect a=1 --atol nan", "a tolerance"),
        ("scale zeros=b.txt:f32:1 f32=1 --expect b.txt=./b.txt --atol 9", "would replace it"),
        ("weigh zeros=b.txt:f32:1 --set offset=b.txt", "would replace it"),
        ("total in=a.txt:f32 zeros=a.txt:f32:1", "would replace it"),
        ("reverse in=b.txt inout=a.txt,b.txt", "would replace it"),
        ("reverse inout=b.txt zeros=b.txt:f32:1", "would replace it"),
        ("reverse inout=a.txt,c.txt zeros=c.txt:f32:1", "two outputs"),
    ] {
        folder.refuses(&one_block(1, arguments), words);
    }
    assert_eq!([folder.read("a.txt"), folder.read("b.txt")], ["1", "2"]);
}
