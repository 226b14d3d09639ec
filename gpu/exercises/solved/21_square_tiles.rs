//! Global memory is now spared, but each multiply-add still reads two values from shared memory.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 16;

#[kernel(block = (SIDE, SIDE))]
pub fn product(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)] mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut a_tile: Tile<f32, SIDE, SIDE>,
    mut b_tile: Tile<f32, SIDE, SIDE>,
) {
    let (y, x) = (thread_idx().y, thread_idx().x);
    let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
    let mut sum = 0.0;
    for first in (0..inner).step_by(SIDE) {
        a_tile.fill(|i, r| a.get(top + i, first + r).unwrap_or(0.0));
        b_tile.fill(|r, j| b.get(first + r, left + j).unwrap_or(0.0));
        let (a_full, b_full) = sync((a_tile, b_tile));
        for r in 0..SIDE {
            sum += a_full[(y, r)] * b_full[(r, x)];
        }
        (a_tile, b_tile) = sync((a_full, b_full));
    }
    if top + y < rows && left + x < cols {
        c[(top + y, left + x)] = sum;
    }
}
