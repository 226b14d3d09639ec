//! The wrappers that the tuned kernels use, from a user's crate.

use warplab::ndarray::Array2;
use warplab::{Device, Ptx, bf16};

use super::crates::Mine;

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
