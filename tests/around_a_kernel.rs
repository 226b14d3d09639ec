//! The mistakes that are made around a kernel, not in it.

use serde_json::json;

use crate::support::{Folder, TEACHING_PTX, binary, on_gpu, passes};

#[test]
fn an_empty_input_gives_an_empty_result_and_an_empty_sum_gives_zeros() {
    for kernel in ["naive", "atomic", "tiled", "matmul"] {
        assert_eq!(passes(&format!("{kernel} --size 0x3x2"))["result"], json!([]));
        assert_eq!(
            passes(&format!("{kernel} --size 2x0x3"))["result"],
            json!([[0, 0, 0], [0, 0, 0]])
        );
    }
    assert_eq!(passes("vector-add --a '' --b '[]'")["result"], json!([]));
    assert_eq!(passes("image --size 4x0")["result"], json!([]));
}

#[test]
fn more_blocks_than_a_grid_holds_are_launched_in_slabs() {
    for arguments in [
        "naive --size 2000000x1x1",
        "safe-naive --size 65537x2x1 --block 1,1",
        "tiled --size 70001x2x1 --tile 1",
        "atomic --size 1x300000x1",
        "atomic --size 2x131075x3 --block 3,2,2",
        "atomic --size 65537x2x1 --block 1,1,2",
        "image --size 2x65537 --block 2,1",
    ] {
        let json = passes(&format!("{arguments} --values whole"));
        assert!(json["launches"].as_array().unwrap().len() > 1, "{arguments}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_two_to_the_31_elements() {
    for kernel in ["naive", "tiled", "atomic", "matmul"] {
        on_gpu(&format!("{kernel} --size 46341x1x46341"), "pass");
    }
}

#[test]
fn a_launch_past_the_devices_limits_names_the_limit() {
    let folder = Folder::new();
    for backend in ["sim", "gpu"] {
        folder.refuses(&format!("naive --block 33,32 --backend {backend}"), "limit is 1024");
    }
    folder.refuses("atomic --block 1,1,65", "1 to 64");
    folder.refuses("naive --grid 1,65536", "1 to 65535");
    folder.refuses("add-per-thread --block 0", "1 to 1024");
}

fn for_a_future_gpu() -> Folder {
    let folder = Folder::new();
    folder.write("new.ptx", TEACHING_PTX.replace(".target sm_75", ".target sm_190"));
    folder
}

#[test]
fn ptx_for_a_newer_gpu_is_unsupported() {
    let json = for_a_future_gpu().json("tiled --ptx new.ptx", "unsupported");
    assert!(json["message"].as_str().unwrap().contains("sm_190"));
}

#[test]
#[ignore = "needs a GPU"]
fn ptx_for_a_newer_gpu_gives_the_drivers_log() {
    let folder = for_a_future_gpu();
    let json = on_gpu(&format!("tiled --ptx {}", folder.path("new.ptx").display()), "unsupported");
    assert!(json["message"].as_str().unwrap().contains("sm_190"));
}

#[test]
fn nan_that_the_reference_lacks_is_a_wrong_result() {
    let folder = Folder::new();
    folder.write("nan.ptx", TEACHING_PTX.replace("0f00000000", "0f7FC00000"));
    let json = folder.json("naive --ptx nan.ptx", "fail");
    assert_eq!(json["faults"][0]["kind"], "wrong-result");
    assert!(json["faults"][0]["message"].as_str().unwrap().starts_with("c[0][0] is NaN"));
}

#[test]
fn nan_and_infinity_in_the_input_go_through() {
    for kernel in ["naive", "atomic", "tiled", "matmul"] {
        let json = passes(&format!("{kernel} --a 'inf 1; 1 2; nan 0' --b '1 0 -1; 1 1 1'"));
        assert_eq!(
            json["result"],
            json!([["inf", "NaN", "-inf"], [3, 2, 1], ["NaN", "NaN", "NaN"]])
        );
    }
    assert_eq!(
        passes("vector-add --a 'inf inf nan' --b '1 -inf 1'")["result"],
        json!(["inf", "NaN", "NaN"])
    );
}

#[test]
fn sums_that_overflow_or_underflow_f32_are_no_fault_of_the_kernel() {
    for kernel in ["naive", "atomic", "tiled", "matmul"] {
        let json = passes(&format!("{kernel} --a '1e30; 1e-30' --b '1e30 1e-30'"));
        assert_eq!((&json["result"][0][0], &json["result"][1][1]), (&json!("inf"), &json!(0)));
    }
}

#[test]
fn a_long_sum_passes_in_any_order() {
    for kernel in ["naive --block 2,2", "atomic --block 2,2,64", "tiled"] {
        passes(&format!("{kernel} --size 2x100000x2 --values uniform"));
    }
}

#[test]
fn i32_sums_wrap() {
    for kernel in
        ["add-serial", "add-block-stride", "add-grid-stride", "add-per-thread", "vector-add"]
    {
        let json = passes(&format!("{kernel} --a '2147483647 -2147483648' --b '1 -1'"));
        assert_eq!(json["result"], json!([i32::MIN, i32::MAX]));
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for flags in [&[][..], &["--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut index = std::process::Command::new(binary());
        let output = index.args(["index", "--backend", "sim"]).args(flags).stdout(writer).output();
        let output = output.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn a_grid_that_is_too_small_leaves_output_unwritten() {
    let json = Folder::new().json("add-per-thread --size 10 --grid 2 --block 4", "fail");
    assert_eq!(json["faults"][0]["kind"], "unwritten");
}
