//! `cargo test` has warplab check the kernel. It needs no GPU.

use std::process::Command;

#[test]
fn tiled_is_right_on_every_awkward_shape() {
    let mut warplab = Command::new("warplab");
    warplab.args(["verify", "tiled", "--entry", "tiled", "--backend", "sim", "--crate", "."]);
    assert!(warplab.status().expect("`warplab` should be on PATH").success());
}
