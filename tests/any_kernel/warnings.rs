//! Writes to inputs, buffers of the wrong type, and `--deny-warnings`.

use serde_json::{Value, json};

use super::{KERNELS, Rig, on_both_backends, one_block};
use crate::support::{Folder, TEACHING_PTX, checked_json, mutated};

on_both_backends!(
    a_write_to_an_input_of_run_is_a_warning,
    a_write_to_an_input_of_a_stand_in_is_a_fault,
    numpys_f64_read_as_f32_fails_and_spoils_no_file
);

fn a_write_to_an_input_of_run_is_a_warning(backend: &'static str) {
    let rig = Rig::on(backend);
    rig.folder.write("y.txt", "1.5\n2\n");
    let json = rig.run(2, "scale in=y.txt f32=2", "pass");
    let [warning] = &json["warnings"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!((&warning["kind"], &warning["array"]), (&json!("input-written"), &json!("y")));
    assert!(warning["message"].as_str().unwrap().ends_with("pass inout=y.txt"), "{warning}");
    assert_eq!(warning["count"], if backend == "sim" { 2 } else { 1 });

    let denied = rig.run(2, "scale in=y.txt f32=2 --deny-warnings", "fail");
    assert_eq!((&denied["faults"], &denied["warnings"]), (&json!([]), &json["warnings"]));
    rig.run(2, "scale inout=y.txt f32=2 --deny-warnings", "pass");
}

fn a_write_to_an_input_of_a_stand_in_is_a_fault(backend: &'static str) {
    let rig = Rig::on(backend);
    // The product is right, and then its first element goes to A as well.
    let start = KERNELS.find(".entry wide_tiles").unwrap();
    let spoil = "{ .reg .b64 a; ld.param.u64 a, [wide_tiles_param_0]; red.add.f32 [a], 1.0; } ret;";
    let spoilt = KERNELS[..start].to_owned() + &KERNELS[start..].replacen("ret;", spoil, 1);
    rig.folder.write("kernels.ptx", spoilt);
    let own = "--ptx kernels.ptx --entry wide_tiles --block 1 --tile 48x80";
    for command in ["verify naive", "matmul --size 1"] {
        let json = rig.json(&format!("{command} {own}"), "fail");
        let kinds: Vec<_> =
            json["faults"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
        assert_eq!(kinds, ["input-written"]);
        assert_eq!((&json["faults"][0]["array"], &json["warnings"]), (&json!("a"), &json!([])));
    }
}

fn numpys_f64_read_as_f32_fails_and_spoils_no_file(backend: &'static str) {
    let rig = Rig::on(backend);
    let values = warplab::ndarray::Array1::range(0.0_f64, 32.0, 1.0);
    ndarray_npy::write_npy(rig.folder.path("a.npy"), &values).unwrap();
    let json = rig.run(32, "staged in=a.npy out=b.npy:f32:32 i32=1", "fail");
    assert_eq!(json["faults"][0]["kind"], "type-mismatch");
    assert_eq!(json["faults"][0]["message"], "`a` holds f64, but the kernel uses it as f32");
    assert!(!rig.folder.path("b.npy").exists());
    ndarray_npy::write_npy(rig.folder.path("u.npy"), &values.mapv(|it| it as u32)).unwrap();
    // Unsigned integers may be meant as bits, so they get only a warning.
    for (file, status) in [("a.npy", "fail"), ("u.npy", "pass")] {
        let before = std::fs::read(rig.folder.path(file)).unwrap();
        rig.run(32, &format!("scale inout={file},{file} f32=2"), status);
        assert_eq!(std::fs::read(rig.folder.path(file)).unwrap(), before);
    }
    rig.run(32, "staged in=a.npy:f32 out=b.npy:f32:32 i32=1 --deny-warnings", "pass");
}

#[test]
fn a_warning_is_shown_with_its_line_and_counted_in_the_verdict() {
    let text = Rig::on("sim").folder.text(&one_block(1, "scale in=1 f32=2"));
    for part in ["warning[input-written]: thread 0", "st.global.f32", "; 1 warning\n"] {
        assert!(text.contains(part), "{text}");
    }
}

/// An entry and the types of `a` and `b`, then the words of its one fault, if it has any.
const TYPED: &[(&str, &str)] = &[
    ("staged f32 f32", ""),
    ("staged i32 f32", "`a` holds i32, but the kernel uses it as f32"),
    ("staged f32 f64", "`b` holds f64, but the kernel stores f32 in it"),
    ("staged u8 u32", ""),
    ("reverse f32 f32", ""),
    ("reverse i32 i32", ""),
    ("reverse f64 f32", "`a` holds f64"),
    ("reverse i64 i32", "`a` holds i64"),
    ("logarithm f32 f32", ""),
    ("logarithm i32 f32", "uses it as f32"),
    ("exponential f64 f64", ""),
    ("exponential f32 f64", "uses it as f64"),
    ("increment u32 i32", ""),
    ("increment f32 i32", "`a` holds f32, but the kernel uses it as 32-bit integers"),
    ("increment i64 i32", "`a` holds i64, but the kernel uses it as 32-bit integers"),
    ("sum_fours i32 i32", ""),
    ("sum_fours i64 i32", "32-bit integers"),
    ("widen bf16 f32", ""),
    ("widen u16 f32", ""),
    ("widen f16 f32", "uses it as bf16"),
    ("halve f32 f16", ""),
    ("halve f32 bf16", "stores f16 in it"),
    ("total f32 i32", "`b` holds i32, but the kernel uses it as f32"),
    ("copy_bytes f64 f64", ""),
    ("copy_fours f16 f16", ""),
    ("copy_fours f64 f64", ""),
    ("narrow i64 i32", ""),
    ("green u32 i32", ""),
    ("round_by_hand f32 bf16", ""),
    ("greatest f32 f32", ""),
    ("records u32 f32", ""),
];

#[test]
fn a_type_is_judged_by_how_the_values_are_used() {
    let folder = Folder::new();
    folder.write("a.txt", "1\n2\n3\n4\n".repeat(32));
    // Newer compilers give no load or store a type.
    let untyped = ["global", "shared"].iter().fold(KERNELS.to_owned(), |ptx, space| {
        let ptx = ptx.replace(&format!("{space}.f32"), &format!("{space}.b32"));
        ptx.replace(&format!("{space}.f64"), &format!("{space}.b64"))
    });
    for ptx in [KERNELS, &untyped] {
        folder.write("kernels.ptx", ptx);
        for (case, words) in TYPED {
            let [entry, a, b] = case.split(' ').collect::<Vec<_>>()[..] else { panic!("{case}") };
            let stride = if entry == "staged" { "i32=1" } else { "" };
            let arguments = format!("{entry} in=a.txt:{a} zeros=b.npy:{b}:64 {stride}");
            // This one is what `to_bits` does too, so it is a warning.
            let is_fault = !words.is_empty() && *case != "increment f32 i32";
            let json =
                folder.json(&one_block(32, &arguments), if is_fault { "fail" } else { "pass" });
            let [faults, warnings] = ["faults", "warnings"].map(|it| json[it].as_array().unwrap());
            let mut found = [&faults[..], warnings].concat();
            found.retain(|it| it["kind"] == "type-mismatch" || !is_fault);
            let has_words = |it: &Value| it["message"].as_str().unwrap().contains(words);
            assert_eq!(found.len(), usize::from(!words.is_empty()), "{case}: {found:?}");
            assert!(found.iter().all(has_words), "{case}: {found:?}");
        }
    }
}

#[test]
fn a_register_that_is_used_again_keeps_nothing_of_its_past() {
    let folder = Folder::new();
    folder.write(
        "kernels.ptx",
        ".version 8.4 .target sm_75 .address_size 64 .entry k(.param .u64 a) { .reg .b32 x; .reg .b64 at;
        ld.param.u64 at, [a]; mov.u32 x, %tid.x; mad.wide.u32 at, x, 8, at;
        ld.b32 x, [at]; st.b32 [at+4], x; mov.u32 x, 1; add.s32 x, x, x; }",
    );
    folder.json(&one_block(2, "k inout=1,2,3,4 --deny-warnings"), "pass");
}

#[test]
fn verify_gives_each_warning_once_and_denies_it_in_its_command() {
    let folder = Folder::new();
    // The integer adder's result is kept, and one operand is also divided by zero.
    let start = TEACHING_PTX.find(".entry add_per_thread_i32").unwrap();
    let load = TEACHING_PTX[start..].lines().find(|line| line.contains("ld.global")).unwrap();
    let register = load.split([',', '\t', ' ']).find(|word| word.starts_with('%')).unwrap();
    let extra = format!("{load} {{ .reg .b32 x; div.u32 x, {register}, 0; }}");
    folder.write("mine.ptx", mutated("add_per_thread_i32", load, 0, &extra));
    let verify = "verify add-per-thread --ptx mine.ptx --type i32";
    assert_eq!(folder.json(verify, "pass")["warnings"].as_array().unwrap().len(), 1);
    let json = folder.json(&format!("{verify} --deny-warnings"), "fail");
    let again = folder.shell(&format!("{} --json", json["command"].as_str().unwrap()));
    assert_eq!(checked_json(&again, "fail")["warnings"], json["warnings"]);
}

#[test]
fn our_own_kernels_raise_none() {
    let folder = Folder::new();
    for kernel in folder.json("list", "pass")["kernels"].as_array().unwrap() {
        let types = kernel["types"].as_array().unwrap();
        let size = match kernel["operation"].as_str().unwrap() {
            "matmul" => "19x40x24",
            "attention" => "1x2x19x24",
            _ => "37",
        };
        for ty in types.iter().map(|ty| ty.as_str().unwrap()) {
            let ty = if types.len() > 1 { format!("--type {ty}") } else { String::new() };
            let name = kernel["name"].as_str().unwrap();
            folder.json(&format!("{name} --size {size} {ty} --deny-warnings"), "pass");
        }
    }
}
