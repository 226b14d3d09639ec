//! A warp multiplies whole tiles.
//!
//! A tensor core multiplies fragments of 16 × 16 for a whole warp, in 16 bits, and adds up in `f32`. A
//! `RegisterTile` is such a sum, spread over the warp's lanes, and `acc.mma(x, y)` adds `x` × `y` to it.
//! A factor may be a part of a `SwizzledTile`: `tile.part::<ROWS, COLS>((top, left))`.
//!
//! The tiles come through a `Pipeline`, which copies the next step's while you multiply this step's. Each
//! `stages.next()` waits for a pair of them, with zeros past the edges, and lends it to you for one step.
//!
//! Task: `c` is `a` times `b`. Each of the 4 warps makes a quarter of its block's tile, and they lie row by row.
//! Launch: a block of 128 threads for each 64 × 64 of `c`.
//! Budget: what the pipeline loads, and one load from shared memory of each fragment that a warp needs.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 64;
const HALF: usize = SIDE / 2;

#[kernel(block = 128)]
pub fn product(
    #[shape(rows, inner)] a: Matrix<Bf16>,
    #[shape(inner, cols)] b: Matrix<Bf16>,
    #[shape(rows, cols)]
    #[tile(SIDE, SIDE)]
    #[per_warp(HALF, HALF)]
    mut c: TensorOutput<f32, 2>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut pipeline: Pipeline<(SwizzledTile<Bf16, SIDE, SIDE>, SwizzledTile<Bf16, SIDE, SIDE>), 2>,
) {
    let [top, left] = c.corner();
    let (y, x) = (warp_id() / 2 * HALF, warp_id() % 2 * HALF);
    let mut acc = RegisterTile::<f32, HALF, HALF>::zeros();
    let mut stages = pipeline.start(1, |step| (a.tile_at((top, 0)), b.tile_at((0, left))));
    while let Some((a_tile, b_tile)) = stages.next() {
        // Add this warp's rows of `a_tile` times its columns of `b_tile`.
    }
    c.store_tile((top + y, left + x), &acc);
}
