//! The wrappers that the tuned kernels use, and the ladder's files, from a user's crate.

use std::fs;

use warplab::ndarray::Array2;
use warplab::{Device, Ptx, bf16};

use super::crates::Mine;
use crate::support::checkout;

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_crate_can_use_the_tensor_cores() {
    let mine = Mine::new();
    mine.0.write("mine/src/lib.rs", include_str!("tensor_kernels.rs"));
    mine.json("build mine --arch 90a --out mine.ptx", "pass");
    let ptx = Ptx::load(mine.0.path("mine.ptx")).unwrap();

    let [a, b] =
        [7, 11].map(|n| Array2::from_shape_fn((64, 64), |(i, j)| ((i * i + 3 * j) % n) as f32));
    let (left, right) = (a.mapv(bf16::from_f32), b.mapv(bf16::from_f32));
    for entry in ["by_warps", "by_a_warpgroup"] {
        let mut c = Array2::<f32>::zeros((64, 64));
        let call = ptx.kernel(entry).input("a", &left).input("b", &right).output("c", &mut c);
        let report = call.shared_bytes(17 << 10).launch(&Device::simulator(), [1; 3], [128, 1, 1]);
        assert_eq!(report.unwrap().faults, []);
        assert_eq!(c, a.dot(&b), "{entry}");
    }
}

fn rungs() -> Vec<(String, String)> {
    let files = fs::read_dir(checkout().join("gpu/src/course")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let read =
        |name: &str| fs::read_to_string(checkout().join("gpu/src/course").join(name)).unwrap();
    let ladder = names.filter(|name| ("11".."20").contains(&&**name));
    ladder.map(|name| (read(&name), name)).collect()
}

#[test]
fn the_ladder_has_nine_short_files() {
    assert_eq!(rungs().len(), 9);
    for (text, name) in rungs() {
        assert!(text.lines().count() <= 150, "{name}");
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_each_rung_stands_alone_and_is_safe() {
    let mine = Mine::of_kernels_alone();
    let alone = |text: &str| format!("#![no_std]\n#![forbid(unsafe_code)]\n{text}");
    for (text, name) in rungs() {
        mine.0.write("mine/src/lib.rs", alone(&text));
        assert_eq!(mine.cargo("check"), (true, String::new()), "{name}");
    }

    mine.0.write("mine/src/lib.rs", alone(include_str!("../../gpu/src/course/19_safe_wgmma.rs")));
    let refusal = mine.json("build mine --arch 80", "invalid");
    assert!(refusal.to_string().contains("need sm_90a"), "{refusal}");
    mine.0.write("a.txt", "1 2 3 4 5 6 7 8\n".repeat(8));
    let arguments = "map=a.txt:f16 map=a.txt:f16 out=c.npy:f16:8x8 len usize=8 usize=8 usize=8";
    let json = mine.json(
        &format!("run --crate mine --entry safe_wgmma_f16 --grid 1 --block 256 {arguments}"),
        "pass",
    );
    assert_eq!(json["results"]["c.npy"][7][2], 108);
}
