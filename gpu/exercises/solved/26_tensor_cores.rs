//! The warps of a row share their part of A's tile, and those of a column their part of B's. It is the
//! outer product once more, with fragments in the place of numbers.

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
    let tiles = |step| (a.tile_at((top, step * SIDE)), b.tile_at((step * SIDE, left)));
    let mut stages = pipeline.start(inner.div_ceil(SIDE), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        acc.mma(a_tile.part::<HALF, SIDE>((y, 0)), b_tile.part::<SIDE, HALF>((0, x)));
    }
    c.store_tile((top + y, left + x), &acc);
}
