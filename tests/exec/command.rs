//! What `exec` does with a program, whatever that does with CUDA.

use super::support::{builds, exec, finding};
use crate::support::Folder;

/// Builds `./main`, from the body of a function that can call the driver.
fn program(body: &str) -> Folder {
    let folder = Folder::new();
    let program = format!(
        r#"#![allow(dead_code)] #[link(name = "cuda")] extern "C" {{
            fn cuInit(_: u32) -> u32; fn cuMemFree_v2(_: u64) -> u32; fn cuMemAlloc_v2(_: &mut u64, _: u64) -> u32;
            fn cuIpcGetMemHandle(_: u64, _: u64) -> u32; fn cuCtxEnablePeerAccess(_: u64, _: u32) -> u32;
        }}
        fn main() {{ unsafe {{ {body} }} }}"#
    );
    builds(folder.write("main.rs", program), "rustc -g main.rs");
    folder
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
    let folder = program(
        r#"println!("{} {}", cuInit(0), cuIpcGetMemHandle(0, 0));
        if std::env::args().len() > 1 { cuMemFree_v2(64); std::process::abort() }"#,
    );
    let outcome = exec(&folder, "-- ./main");
    assert_eq!((outcome.code, &*outcome.stdout), (3, "0 801\n"));
    let message = outcome.report["unsupported"][0].as_str().unwrap();
    assert!(message.contains("cuIpcGetMemHandle") && message.contains("use threads"));
    assert_eq!(finding(&folder, "-- ./main crash")["location"], "main.rs:6");
}

#[test]
fn a_refusal_is_shown_only_if_the_program_gives_up() {
    let folder = program(
        r#"cuInit(0); assert_eq!(cuCtxEnablePeerAccess(1, 0), 217);
        if std::env::args().len() > 1 && cuMemAlloc_v2(&mut 0, 4) != 0 { std::process::exit(9) }"#,
    );
    assert_eq!(exec(&folder, "--deny-warnings -- ./main").code, 0);
    let outcome = exec(&folder, "-- ./main allocate");
    let warning = &outcome.report["warnings"][0];
    assert_eq!((outcome.code, warning["location"].as_str()), (9, Some("main.rs:6")));
    assert!(warning["cure"].as_str().unwrap().contains("keep a context alive"));
}

#[test]
fn what_never_reached_the_simulator_is_no_pass() {
    let folder = program(
        "cuInit(0); if std::env::args().len() > 1 { std::fs::write(\"up\", []).unwrap(); std::thread::sleep(std::time::Duration::from_secs(2)) }",
    );
    let outcome = exec(&folder, "-- true");
    assert_eq!((outcome.code, outcome.report["status"].as_str()), (0, Some("unchecked")));
    assert_eq!(exec(&folder, "--deny-warnings -- true").code, 1);
    for (script, words) in [
        ("./main; env -i ./main; true", "./main is started without"),
        ("./main linger >&- 2>&- & until [ -f up ]; do sleep 0.05; done", "wait for it"),
    ] {
        let outcome = exec(&folder, &format!("-- sh -c '{script}'"));
        assert!(outcome.code == 3 && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    let outcome = exec(&folder, "-- sh -c './main; env -i sh -c true'");
    assert!(
        outcome.code == 0 && outcome.report["notes"][0].as_str().unwrap().starts_with("sh was")
    );
}

#[test]
fn a_lost_child_is_found_however_it_is_started() {
    let folder = program(
        r#"extern "C" { fn execle(_: *const u8, ...); fn system(_: *const u8); }
        let (main, null) = ("./main\0".as_ptr(), std::ptr::null::<u8>());
        cuInit(0);
        match &*std::env::args().nth(1).unwrap() {
            "execle" => execle(main, main, main, main, main, main, main, null, &null),
            "system" => { std::env::remove_var("WARPLAB_SOCKET"); system("./main child\0".as_ptr()) }
            _ => {}
        }"#,
    );
    for way in ["execle", "system"] {
        let outcome = exec(&folder, &format!("-- ./main {way}"));
        assert!(outcome.code == 3 && outcome.stderr.contains("is started without"), "{way}");
    }
}

#[test]
fn a_report_or_a_page_replaces_only_its_like() {
    let folder = Folder::new();
    folder.write("add.cu", "int main() {}").write("data.json", "[1]").write("in.html", "<p>");
    for line in [
        "--report add.cu -- true",
        "--report data.json -- true",
        "--html in.html -- cat in.html",
        "--report made -- sh -c 'echo precious >made'",
    ] {
        assert_eq!(folder.run(&format!("exec {line}")).status.code(), Some(2), "{line}");
    }
    let kept = ["add.cu", "data.json", "in.html", "made"].map(|name| folder.read(name));
    assert_eq!(kept, ["int main() {}", "[1]", "<p>", "precious\n"]);
    assert_eq!([(); 2].map(|()| exec(&folder, "-- true").code), [0; 2]);
}

#[test]
fn sigterm_ends_the_program_and_its_children_and_leaves_a_report() {
    let folder = Folder::new();
    let script = "sleep 60 & echo $! >child; kill $PPID; wait";
    let outcome = exec(&folder, &format!("-- sh -c '{script}'"));
    assert_eq!((outcome.code, &outcome.report["exit_code"]), (128 + 15, &(128 + 15).into()));
    assert!(std::fs::read_link(format!("/proc/{}/exe", folder.read("child").trim())).is_err());
}
