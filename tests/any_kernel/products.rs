//! A user's matmul, with its own block and the tile that a block covers.

use serde_json::json;

use super::{KERNELS, Rig, on_both_backends};
use crate::support::checked_json;

on_both_backends!(a_product_brings_its_own_block_and_tile);

const OWN: &str = "--ptx kernels.ptx --entry wide_tiles --block 8x4 --tile 48x80";

fn a_product_brings_its_own_block_and_tile(backend: &'static str) {
    let rig = Rig::on(backend);
    for kernel in ["matmul", "naive", "tiled"] {
        let json = rig.json(&format!("{kernel} {OWN} --size 100x3x100"), "pass");
        let launch = json!({"entry": "wide_tiles", "grid": [2, 3, 1], "block": [8, 4, 1]});
        assert_eq!(json["launches"], json!([launch]));
    }
    rig.json(&format!("verify matmul {OWN}"), "pass");
}

#[test]
#[ignore = "needs a GPU"]
fn bench_on_the_gpu_times_a_product_only_if_it_is_right() {
    let rig = Rig::on("gpu");
    let json = rig.json(&format!("bench matmul {OWN} --size 200"), "pass");
    let [row] = &json["rows"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!([&row["block"], &row["peer"]], [&json!([8, 4, 1]), &json!("cuBLAS")]);
    let broken = OWN.replace("wide_tiles", "first_tile_only");
    let json = rig.json(&format!("bench matmul {broken} --size 200"), "fail");
    assert_eq!(json["rows"], json!([]));
}

#[test]
fn verify_goes_past_the_first_tile() {
    let rig = Rig::on("sim");
    let broken = OWN.replace("wide_tiles", "first_tile_only");
    let json = rig.json(&format!("verify matmul {broken}"), "fail");
    let again = rig.folder.shell(&format!("{} --json", json["command"].as_str().unwrap()));
    assert_eq!(checked_json(&again, "fail")["faults"], json["faults"]);
    assert_eq!(json["faults"][0]["kind"], "wrong-result");
}

#[test]
fn the_block_comes_from_the_ptx_where_that_requires_one() {
    let rig = Rig::on("sim");
    rig.folder.write("kernels.ptx", KERNELS.replace("\n)\n{", "\n) .reqntid 8, 4\n{"));
    let own = OWN.replace("--block 8x4", "");
    // The example of `naive` has a block of its own too.
    for command in ["naive", "tiled", "matmul"] {
        let json = rig.json(&format!("{command} {own}"), "pass");
        assert_eq!(json["launches"][0]["block"], json!([8, 4, 1]));
    }
    rig.json(&format!("verify tiled {own}"), "pass");
    rig.folder.refuses(&format!("matmul {own} --block 32"), "requires blocks of 8x4x1");
}

#[test]
fn a_built_in_kernel_keeps_its_own_tiles() {
    let folder = Rig::on("sim").folder;
    folder.refuses("matmul --tile 64x64", "takes no --tile");
    folder.refuses("bench matmul --tile 64x64", "takes no --tile");
    folder.refuses(&format!("bench {OWN}"), "name the one kernel");
    folder.refuses("tiled --tile 4x8", "is square");
    folder.refuses("tiled --tile 65", "1..=64");
    folder.refuses("image --ptx kernels.ptx --tile 4", "takes no --tile");
    folder.refuses("matmul --ptx kernels.ptx --tile 4x0", "a side of a tile");
    folder.refuses("matmul --ptx kernels.ptx --tile 4x4x4", "rows and columns");
    folder.refuses(&format!("matmul {OWN} --type bf16"), "works on f32");
}
