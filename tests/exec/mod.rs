//! `exec`, on programs as their users would write them.
//!
//! Each program takes the name of a mistake to make, and prints `right` if it makes none. A comment
//! `NAME: KIND` marks the line at which that mistake has to be reported, and nothing else may be.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Folder, TEACHING_PTX, checkout, racy_tiled};

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
    report: Value,
}

fn here(name: &str) -> PathBuf {
    checkout().join("tests/exec").join(name)
}

fn with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in files {
        let name = file.rsplit('/').next().unwrap();
        folder.write(name, fs::read(here(file)).unwrap());
    }
    folder
}

/// `line` is the flags, `--` and the program.
fn exec(folder: &Folder, line: &str) -> Outcome {
    let output = folder.run(&format!("exec --report report.json {line}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let report = serde_json::from_str(&folder.read("report.json")).unwrap();
    Outcome { code: output.status.code().unwrap(), stdout, stderr, report }
}

#[track_caller]
fn succeeds(folder: &Folder, program: &str) -> String {
    let Outcome { code, stdout, stderr, .. } =
        exec(folder, &format!("--deny-warnings -- {program}"));
    assert_eq!(code, 0, "{program}\n{stdout}{stderr}");
    stdout
}

/// The one fault or warning of a run, which has to be printed once too.
#[track_caller]
fn finding(folder: &Folder, line: &str) -> Value {
    let Outcome { code, stderr, report, .. } = exec(folder, line);
    let [faults, warnings] = ["faults", "warnings"].map(|list| report[list].as_array().unwrap());
    let [only] = &[&faults[..], warnings].concat()[..] else { panic!("{line}\n{stderr}") };
    assert_eq!(stderr.matches(&format!("[{}]: ", only["kind"].as_str().unwrap())).count(), 1);
    assert_eq!(code, faults.len() as i32, "{line}\n{stderr}");
    only.clone()
}

#[track_caller]
fn check_mistakes(folder: &Folder, source: &str, program: &str) {
    assert_eq!(succeeds(folder, &format!("{program} none")), "right\n");
    let mut checked = 0;
    for (number, line) in (1..).zip(folder.read(source).lines()) {
        let comment = line.rsplit_once(" // ").or(line.rsplit_once(" # ")).map_or("", |it| it.1);
        let marks = comment.split(", ").filter_map(|mark| mark.split_once(": "));
        for (mistake, kind) in marks.filter(|(mistake, _)| *mistake != "SAFETY") {
            let found = finding(folder, &format!("-- {program} {mistake}"));
            let places =
                [&found, &found["accesses"][0], &found["calls"][0]].map(|it| &it["location"]);
            let is_here = |place: &&Value| {
                place.as_str().unwrap_or_default().ends_with(&format!("{source}:{number}"))
            };
            assert!(found["kind"] == kind && places.iter().any(is_here), "{mistake}: {found:#}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[track_caller]
fn answers_as_recorded(folder: &Folder, program: &str, recording: &str) {
    let (answers, recorded) = (
        exec(folder, &format!("-- {program}")).stdout,
        fs::read_to_string(here(recording)).unwrap(),
    );
    for (number, (ours, theirs)) in (1..).zip(answers.lines().zip(recorded.lines())) {
        assert_eq!(ours, theirs, "{recording}:{number}");
    }
    assert_eq!(answers.lines().count(), recorded.lines().count());
}

#[test]
fn the_driver_answers_as_an_h100_does() {
    let folder = with(&["conformance/driver.rs"]);
    succeeds(&folder, "rustc --edition 2024 driver.rs");
    answers_as_recorded(&folder, "./driver", "conformance/driver.txt");
}

#[test]
fn the_program_keeps_its_streams_its_arguments_and_its_exit_code() {
    let folder = Folder::new();
    let output = folder.shell("echo in | warplab exec -- sh -c 'cat; echo $0; exit 7' --json");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"in\n--json\n"[..]));
    assert_eq!(exec(&folder, "-- sh -c 'kill -9 $$'").code, 128 + 9);
    for (line, words) in [
        ("-- ./absent", "cannot run ./absent"),
        ("--report absent/r.json -- true", "absent/r.json"),
    ] {
        let output = folder.run(&format!("exec {line}"));
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(words));
    }
}

#[test]
fn warplab_takes_its_own_library_for_no_gpu() {
    let outcome = exec(&Folder::new(), "-- warplab tiled");
    assert!(
        outcome.stdout.contains("backend  sim") && outcome.stderr.contains("made no CUDA call")
    );
}

#[test]
fn a_missing_function_is_named_and_a_crash_loses_no_report() {
    let folder = Folder::new();
    let program = r#"#[link(name = "cuda")] extern "C" {
            fn cuInit(_: u32) -> u32; fn cuGraphCreate(_: &mut u64, _: u32) -> u32; fn cuMemFree_v2(_: u64) -> u32;
        }
        fn main() { unsafe {
            println!("{} {}", cuInit(0), cuGraphCreate(&mut 0, 0));
            if std::env::args().len() > 1 { cuMemFree_v2(64); std::process::abort() }
        } }"#;
    succeeds(folder.write("main.rs", program), "rustc -g main.rs");
    let outcome = exec(&folder, "-- ./main");
    assert_eq!((outcome.code, &*outcome.stdout), (3, "0 801\n"));
    assert!(outcome.report["unsupported"][0].as_str().unwrap().contains("cuGraphCreate"));
    assert_eq!(finding(&folder, "-- ./main crash")["location"], "main.rs:6");
}

#[test]
#[ignore = "builds cust and cudarc from crates.io"]
fn rust_clients_run_and_their_mistakes_are_found() {
    let folder = Folder::new();
    let [clients, target] = [here("clients/."), env!("CARGO_TARGET_TMPDIR").into()]
        .map(|path: PathBuf| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned());
    assert!(folder.shell(&format!("cp -r {clients} .")).status.success());
    folder.write("teaching.ptx", TEACHING_PTX).write("racy.ptx", racy_tiled());
    let tested = succeeds(
        &folder,
        &format!("cargo test --target-dir {target} --test threads -- --test-threads 2"),
    );
    assert!(tested.contains("2 passed"));
    for client in ["on_cust", "on_cudarc"] {
        let program = format!("{target}/debug/{client}");
        check_mistakes(&folder, &format!("src/bin/{client}.rs"), &program);
        let race = finding(&folder, &format!("--counters --html run.html -- {program} racy"));
        assert!(race["kind"] == "race" && race["location"].as_str().unwrap().contains("tiled.rs:"));
        assert_eq!(race["times"], if client == "on_cust" { 21 } else { 1 });
        assert!(folder.read("report.json").contains("counters_by_line"));
        assert!(folder.read("run.html").contains(r#""name":"COLUMN""#));
    }
}

#[test]
#[ignore = "builds cust and cudarc from crates.io"]
fn rust_clients_call_the_operations_on_their_own_pointers_and_streams() {
    let [manifest, target] = [here("beside/Cargo.toml"), env!("CARGO_TARGET_TMPDIR").into()]
        .map(|path: PathBuf| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned());
    let command = format!("cargo run -q --manifest-path {manifest} --target-dir {target}");
    assert_eq!(succeeds(&Folder::new(), &command), "[7.0, 10.0, 15.0, 22.0]\n".repeat(2));
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_the_runtime_answers_as_an_h100s_does() {
    let folder = with(&["conformance/runtime.cu"]);
    let is_cuda_12 = succeeds(&folder, "nvcc --version").contains("release 12.");
    succeeds(&folder, "nvcc -arch=sm_75 runtime.cu");
    answers_as_recorded(
        &folder,
        "./a.out",
        if is_cuda_12 { "conformance/runtime-12.txt" } else { "conformance/runtime.txt" },
    );
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_grids_clusters_and_tensor_maps_work_as_on_an_h100() {
    let folder = with(&["conformance/hopper.cu"]);
    succeeds(&folder, "nvcc -arch=sm_90 hopper.cu -lcuda");
    answers_as_recorded(&folder, "./a.out", "conformance/hopper.txt");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_mistakes_are_found() {
    let folder = with(&["mistakes.cu"]);
    assert_eq!(succeeds(&folder, "nvcc mistakes.cu -run -run-args none"), "right\n");
    check_mistakes(&folder, "mistakes.cu", "./a.out");
    assert_eq!(finding(&folder, "-- ./a.out long-copy")["array"], "a");

    // A cubin with line information has PTX in it, and that gets its lines back.
    succeeds(&folder, "nvcc -gencode arch=compute_90,code=sm_90 mistakes.cu");
    assert_eq!(finding(&folder, "-- ./a.out no-barrier")["location"], "mistakes.cu:12");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_a_build_that_cannot_run_is_told_what_to_change() {
    let folder = with(&["mistakes.cu"]);
    for (flags, advice) in [
        ("", "-cudart shared"),
        ("-cudart shared -gencode arch=compute_90,code=sm_90", "code=compute_90"),
    ] {
        assert!(folder.shell(&format!("nvcc {flags} mistakes.cu")).status.success());
        let Outcome { code, stderr, .. } = exec(&folder, "-- ./a.out freed-input");
        assert!(code == 3 && stderr.contains(advice), "{stderr}");
    }
}

#[test]
#[ignore = "needs Numba, Triton and tinygrad"]
fn python_clients_run_and_their_mistakes_are_found() {
    for client in ["on_numba.py", "on_triton.py", "on_tinygrad.py"] {
        check_mistakes(&with(&[&format!("python/{client}")]), client, &format!("python3 {client}"));
    }
}
