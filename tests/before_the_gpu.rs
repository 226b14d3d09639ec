//! What is decided before a GPU runs anything, by way of a stand-in for the driver.
#![cfg(all(feature = "cuda", target_os = "linux", target_arch = "x86_64"))]

use serde_json::Value;

use crate::support::{Folder, binary, checked_json, racy_tiled};

/// Describes one GPU, and can run nothing on it.
const DRIVER: &str = r#"
    fn setting(name: &str) -> i32 { std::env::var(name).unwrap().parse().unwrap() }
    macro_rules! calls {
        ($($name:ident($($parameters:tt)*) $body:block)*) => {
            $(#[no_mangle] extern "C" fn $name($($parameters)*) -> i32 { $body; 0 })*
        };
    }
    calls! {
        cuInit() {}
        cuDriverGetVersion(version: &mut i32) { *version = setting("CUDA") }
        cuDeviceGet(device: &mut i32) { *device = 0 }
        cuDeviceGetName(name: &mut [u8; 4]) { *name = *b"Old\0" }
        cuDeviceGetAttribute(value: &mut i32, which: i32) {
            *value = match which { 75 => setting("SM") / 10, 76 => setting("SM") % 10, _ => 1 }
        }
        cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = 1 << 30 }
        cuDevicePrimaryCtxRetain(context: &mut usize) { *context = 1 }
        cuDevicePrimaryCtxRelease_v2() {}
        cuCtxSetCurrent() {}
        cuCtxGetCurrent() {}
        cuStreamCreateWithPriority() {}
    }"#;

fn with_a_driver() -> Folder {
    let folder = Folder::new();
    let mut rustc = folder.write("driver.rs", DRIVER).command("rustc");
    rustc.args(["--crate-type=cdylib", "driver.rs", "-o", "libcuda.so.1"]).assert().success();
    folder
}

fn run_on(folder: &Folder, [sm, cuda]: [&str; 2], command: &str, status: &str) -> Value {
    let mut warplab = folder.command(binary());
    warplab.env("LD_LIBRARY_PATH", folder.path("")).env("SM", sm).env("CUDA", cuda);
    checked_json(&warplab.args(command.split(' ')).arg("--json").output().unwrap(), status)
}

#[test]
fn verify_looks_for_races_in_a_users_kernel_on_a_machine_with_a_gpu() {
    let folder = with_a_driver();
    folder.write("racy.ptx", racy_tiled());
    let json = run_on(&folder, ["90", "13000"], "verify tiled --ptx racy.ptx", "fail");
    assert_eq!([&json["backend"], &json["faults"][0]["kind"]], ["gpu", "race"]);
    assert!(json["command"].as_str().unwrap().ends_with("--backend sim"), "{json}");
}

#[test]
fn auto_says_why_it_simulates_and_doctor_agrees() {
    let folder = with_a_driver();
    let run = |command: &str, sm: &str, cuda: &str| run_on(&folder, [sm, cuda], command, "pass");
    for (sm, cuda, part, why) in
        [("61", "13000", "gpu", "Old is sm_61"), ("86", "12020", "driver", "for CUDA 12.2")]
    {
        let (tiled, doctor) = (run("tiled", sm, cuda), run("doctor", sm, cuda));
        assert_eq!([&tiled["backend"], &doctor["backend"]], ["sim"; 2]);
        assert!(tiled["notes"][0].as_str().unwrap().contains(why), "{tiled}");
        assert!(doctor[part]["message"].as_str().unwrap().contains(why), "{doctor}");
    }
    for command in ["list", "doctor"] {
        assert_eq!(run(command, "75", "12040")["backend"], "gpu");
    }
}
