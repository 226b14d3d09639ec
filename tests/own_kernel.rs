//! `--ptx`, `verify --ptx` and `run`, on copies of the teaching kernels with one thing changed.

use serde_json::json;

use crate::support::{Folder, TEACHING_PTX, checked_json, racy_tiled};

fn with_ptx(ptx: &str) -> Folder {
    let folder = Folder::new();
    folder.write("mine.ptx", ptx);
    folder
}

#[test]
fn verify_names_the_smallest_failing_shape_as_a_command_that_fails_again() {
    let folder = Folder::new();
    // On Windows a name with `$` is quoted for PowerShell, and this runs it in cmd.
    let (ptx, source) = match cfg!(windows) {
        true => ("it's (mine) & yours.ptx", r"my code\"),
        false => ("it's $(mine).ptx", "my code/"),
    };
    std::fs::create_dir(folder.write(ptx, racy_tiled()).path(source)).unwrap();
    let arguments = shlex::try_join(["verify", "tiled", "--ptx", ptx, "--source", source]).unwrap();
    let json = folder.json(&arguments, "fail");
    assert_eq!((&json["shape"], &json["faults"][0]["kind"]), (&json!([1, 1, 1]), &json!("race")));
    let again = folder.shell(&format!("{} --json", json["command"].as_str().unwrap()));
    assert_eq!(checked_json(&again, "fail")["faults"], json["faults"]);
}

#[test]
fn verify_finds_sums_that_are_right_only_for_whole_numbers() {
    let ptx = TEACHING_PTX.lines().map(|line| match line.trim().strip_prefix("ld.global.nc.f32") {
        Some(operands) => {
            let register = operands.split(',').next().unwrap();
            format!("{line} cvt.rni.f32.f32 {register}, {register};\n")
        }
        None => format!("{line}\n"),
    });
    let json = with_ptx(&ptx.collect::<String>()).json("verify naive --ptx mine.ptx", "fail");
    assert!(json["command"].as_str().unwrap().contains("--values normal"));
}

#[test]
fn the_entry_is_named_or_found_and_its_parameters_are_checked() {
    let folder = with_ptx(&TEACHING_PTX.replace(".entry tiled(", ".entry mine("));
    folder.json("tiled --ptx mine.ptx --entry mine", "pass");
    folder.json("verify add-per-thread --ptx mine.ptx", "pass");
    folder.refuses("tiled --ptx mine.ptx", "choose one with --entry");
    folder.refuses("tiled --ptx mine.ptx --entry yours", "`mine`");
    folder.refuses("tiled --ptx mine.ptx --entry image", "takes 5 arguments and got 8");
    folder.refuses("tiled --ptx missing.ptx", "missing.ptx: cannot be read");
    folder.refuses("verify --ptx mine.ptx", "name the one kernel");
    with_ptx("fn main() {}").refuses("tiled --ptx mine.ptx", "line 1");
}

#[test]
fn a_report_quotes_the_source_from_the_folder_that_is_given() {
    let folder = with_ptx(&racy_tiled());
    std::fs::create_dir(folder.path("code")).unwrap();
    folder.write("code/10_tiled.rs", "the marked line\n".repeat(100));
    let quotes = |flags: &str| {
        String::from_utf8(folder.run(&format!("tiled --ptx mine.ptx {flags}")).stdout)
            .unwrap()
            .contains("the marked line")
    };
    assert!(quotes("--source code") && !quotes(""));
}

#[test]
fn ptx_and_source_from_windows_give_the_same_report() {
    let report = |ptx: &str, source: &str| {
        let folder = with_ptx(ptx);
        let output = folder.write("10_tiled.rs", source).run("tiled --ptx mine.ptx --counters");
        String::from_utf8(output.stdout).unwrap()
    };
    let (ptx, source) = (racy_tiled(), include_str!("../gpu/src/course/10_tiled.rs"));
    let expected = report(&ptx, source);
    assert!(expected.contains("error[race]") && expected.contains("*column.add(t)"), "{expected}");

    let on_drive = |line: &str| match line.contains(".file") {
        true => line.replacen('"', "\"C:/", 1).replace('/', r"\\") + "\r\n",
        false => line.to_owned() + "\r\n",
    };
    let ptx: String = ptx.lines().map(on_drive).collect();
    let from_windows = report(&ptx, &source.replace('\n', "\r\n"));
    assert_eq!(from_windows.replace(r"C:\\", "").replace(r"\\", "/"), expected);
}

#[test]
#[cfg(windows)]
fn verify_quotes_for_powershell_what_it_would_expand() {
    let folder = Folder::new();
    folder.write("it's $mine.ptx", racy_tiled());
    let json = folder.json(r#"verify tiled --ptx "it's \$mine.ptx""#, "fail");
    assert!(json["command"].as_str().unwrap().contains(" --ptx 'it''s $mine.ptx' "), "{json}");
}

#[test]
fn the_budget_ends_a_long_loop() {
    let json = Folder::new().json("add-serial --size 10000 --budget 1000", "fail");
    assert_eq!(json["faults"][0]["kind"], "timeout");
}

const ADD: &str = "run --ptx mine.ptx --entry add_per_thread_i32 --block 2";

#[test]
fn run_passes_buffers_and_saves_them() {
    let folder = with_ptx(TEACHING_PTX);
    ndarray_npy::write_npy(folder.path("a.npy"), &warplab::ndarray::array![1, 2, 3]).unwrap();
    folder.write("b.csv", "10,20,30");
    folder.json(&format!("{ADD} --grid 2 in=a.npy len in=b.csv:i32 u64=3 out=c.csv:i32:3"), "pass");
    assert_eq!(folder.read("c.csv"), "11\n22\n33\n");

    let json =
        folder.json(&format!("{ADD} --grid 1 in=a.npy len in=a.npy len out=c.csv:i32:3"), "fail");
    assert_eq!(
        (&json["faults"][0]["kind"], folder.read("c.csv")),
        (&json!("unwritten"), "11\n22\n33\n".into())
    );
    folder.json(&format!("{ADD} --grid 1 in=a.npy len in=a.npy len zeros=c.csv:i32:1x3"), "pass");
    assert_eq!(folder.read("c.csv"), "2,4,0\n");
}

#[test]
fn run_refuses_arguments_that_do_not_suit() {
    let folder = with_ptx(TEACHING_PTX);
    for (arguments, words) in [
        ("in=1 in=1 out=c.npy:i32:1", "takes 5 arguments and got 3"),
        ("in=1 u32=1 in=1 len out=c.npy:i32:1", "argument 2 of"),
        ("in=1 f64=1 in=1 len out=c.npy:i32:1", "should be u64, and is f64"),
        ("len", "no buffer before it"),
        ("u32=-1", "fits u32"),
        ("f32=1e39", "fits f32"),
        ("7", "should be len, or start with"),
        ("out=c.npy", "needs a type and a shape"),
        ("out=c.npy:f33:4", "not one of the types"),
        ("out=c.npy:f32:9999999x9999999", "limit"),
        ("out=c.npy:f32:1 zeros=./c.npy:f32:1", "two outputs"),
        ("--shared 300000", "shared memory"),
    ] {
        folder.refuses(&format!("{ADD} --grid 1 {arguments}"), words);
    }
}
