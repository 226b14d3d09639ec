//! Programs that ask questions, and have to get the answers that an H100 gave.

use std::fs;

use super::support::{answers_as_recorded, builds, exec, here, with};

#[test]
fn the_driver_answers_as_an_h100_does() {
    let folder = with(&["conformance/driver.rs"]);
    builds(&folder, "rustc --edition 2024 driver.rs");
    answers_as_recorded(&folder, "./driver", "conformance/driver.txt");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_the_runtime_answers_as_an_h100s_does() {
    let folder = with(&["conformance/runtime.cu"]);
    let is_cuda_12 = builds(&folder, "nvcc --version").contains("release 12.");
    builds(&folder, "nvcc -arch=sm_75 runtime.cu");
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
    builds(&folder, "nvcc -arch=sm_90 hopper.cu -lcuda");
    answers_as_recorded(&folder, "./a.out", "conformance/hopper.txt");
}

#[track_caller]
fn conforms(name: &str, libraries: &str) {
    let folder = with(&["conformance/parts.h", &format!("conformance/{name}.cu")]);
    // They are written to CUDA 13's signatures.
    if builds(&folder, "nvcc --version").contains("release 12.") {
        return eprintln!("skipped: {name}.cu needs CUDA 13");
    }
    builds(&folder, &format!("nvcc -arch=sm_90 {name}.cu {libraries}"));
    answers_as_recorded(&folder, "./a.out", &format!("conformance/{name}.txt"));
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_the_device_says_what_an_h100_says() {
    conforms("device", "");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_graphs_work_as_on_an_h100() {
    conforms("graphs", "");
}

#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_textures_have_an_h100s_bits() {
    conforms("textures", "");
}

#[test]
#[ignore = "needs nvcc, and cuBLAS's headers"]
fn with_nvcc_products_are_those_of_cublas() {
    conforms("cublas", "-lcublas");
}

/// Where the H100 shows that work was still running, the host's mistake has to be found instead.
#[test]
#[ignore = "needs nvcc"]
fn with_nvcc_awkward_questions_get_an_h100s_answers() {
    let folder = with(&["conformance/awkward.cu"]);
    if builds(&folder, "nvcc --version").contains("release 12.") {
        return eprintln!("skipped: awkward.cu needs CUDA 13");
    }
    builds(&folder, "nvcc -arch=sm_90a awkward.cu");
    for part in fs::read_to_string(here("conformance/awkward.txt")).unwrap().split("# ").skip(1) {
        let name = part.lines().next().unwrap();
        let outcome = exec(&folder, &format!("-- ./a.out {name}"));
        let was_running = name != "device_heap"
            && ["done=0", "seen=0", "-> 600"].iter().any(|it| part.contains(it));
        let is_found =
            ["[unsynchronised]", "[stream-race]"].iter().any(|it| outcome.stderr.contains(it));
        assert_eq!(is_found, was_running, "{name}\n{}", outcome.stderr);
        let is_settled =
            |line: &&str| !(was_running && (line.contains("done=") || line.contains("seen=")));
        let [ours, theirs] = [&outcome.stdout[2..], part]
            .map(|it| it.lines().filter(is_settled).collect::<Vec<_>>());
        assert_eq!(ours, theirs);
    }
}
