//! The walk down a column now happens in shared memory. The next exercise is about what it costs there.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 32;

#[kernel(block = (SIDE, 8))]
pub fn transpose(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(cols, rows)]
    #[tile(SIDE, SIDE)]
    mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    mut tile: Tile<f32, SIDE, SIDE>,
) {
    let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
    tile.fill(|i, j| a.get(left + i, top + j).unwrap_or(0.0));
    let tile = sync(tile);
    b.fill(|i, j| tile[(j - left, i - top)]);
}
