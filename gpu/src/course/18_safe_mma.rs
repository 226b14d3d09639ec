//! Rung 6: tensor cores. A warp multiplies fragments of 16 × 16, as a thread did numbers.
//!
//! ```text
//!             B's fragments
//!               b b b b
//! A's       a   + + + +
//! fragments a   + + + +      one warp's accumulators: again an outer product, now of fragments
//!           a   + + + +
//!           a   + + + +
//! ```
//!
//! The factors have 16 bits, and the accumulators 32. A `RegisterTile` deals its fragments out to the
//! lanes, and a `SwizzledTile` keeps its rows so that loading a fragment meets no bank conflict.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
pub const BK: usize = 64;
/// Each of 4 warps makes `WM` × `WN` of them.
const WM: usize = 64;
const WN: usize = 64;
/// The copies run two steps ahead.
pub const STAGES: usize = 3;

#[kernel(block = 128, blocks_at_once = 2, safe_mma_bf16(T = Bf16), safe_mma_f16(T = F16))]
pub fn safe_mma<T: Half>(
    #[shape(m, k)] a: Matrix<T>,
    #[shape(k, n)] b: Matrix<T>,
    #[shape(m, n)]
    #[tile(BM, BN)]
    #[per_warp(WM, WN)]
    #[raster(8)]
    mut c: TensorOutput<T, 2>,
    m: usize,
    k: usize,
    n: usize,
    mut pipeline: Pipeline<(SwizzledTile<T, BM, BK>, SwizzledTile<T, BK, BN>), STAGES>,
) {
    let [top, left] = c.corner();
    let (y, x) = (warp_id() / (BN / WN) * WM, warp_id() % (BN / WN) * WN);

    let mut acc = RegisterTile::<f32, WM, WN>::zeros();
    let tiles = |step| (a.tile_at((top, step * BK)), b.tile_at((step * BK, left)));
    let mut stages = pipeline.start(k.div_ceil(BK), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        acc.mma(a_tile.part::<WM, BK>((y, 0)), b_tile.part::<BK, WN>((0, x)));
    }
    c.store_tile((top + y, left + x), &acc.convert());
}
