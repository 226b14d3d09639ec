//! `exec`, on programs as their users would write them.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod command;
mod conformance;
mod support;
mod views;

use std::path::PathBuf;

use support::{Outcome, builds, check_mistakes, exec, finding, here, succeeds, with};

use crate::support::{Folder, TEACHING_PTX, racy_tiled};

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
fn with_nvcc_work_is_held_to_what_cuda_promises() {
    let folder = with(&["streams.cu"]);
    builds(&folder, "nvcc -arch=compute_75 streams.cu");
    check_mistakes(&folder, "streams.cu", "./a.out");
    assert_eq!(exec(&folder, "-- ./a.out small-upload").code, 1);
    let graph = folder.read("graph.dot");
    assert!(graph.contains(r#"[label="put"]"#) && graph.matches("->").count() == 1, "{graph}");
    let overrun = finding(&folder, "-- ./a.out elements-for-bytes");
    assert_eq!(overrun["calls"][1]["message"], "`values` is allocated here, with 64 bytes");
    assert_eq!(overrun["arguments"][0], "values");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_kernels_get_what_a_driver_gives_them() {
    let folder = with(&["kernels.cu"]);
    builds(&folder, "nvcc -arch=sm_90a kernels.cu");
    check_mistakes(&folder, "kernels.cu", "./a.out");
}

#[test]
#[ignore = "needs nvcc, NVRTC and cuBLAS's headers"]
fn with_nvcc_nvrtc_and_cublas_are_checked() {
    let folder = with(&["libraries.cu"]);
    builds(&folder, "nvcc libraries.cu -lcublas -lcuda -lnvrtc -ldl");
    check_mistakes(&folder, "libraries.cu", "./a.out");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_mistakes_are_found() {
    let folder = with(&["mistakes.cu"]);
    assert_eq!(succeeds(&folder, "nvcc mistakes.cu -run -run-args none"), "right\n");
    check_mistakes(&folder, "mistakes.cu", "./a.out");
    assert_eq!(finding(&folder, "-- ./a.out long-copy")["array"], "a");

    // A cubin with line information has PTX in it, and that gets its lines back.
    builds(&folder, "nvcc -gencode arch=compute_90,code=sm_90 mistakes.cu");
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
