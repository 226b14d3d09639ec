//! One unused slot after each row puts every row one bank further on, and so a column in all 32.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 32;

#[kernel(block = SIDE)]
pub fn row_sums(
    #[shape(rows, cols)] a: Matrix<f32>,
    mut sums: Output<f32>,
    rows: usize,
    cols: usize,
    mut tile: Tile<f32, SIDE, SIDE, 1>,
) {
    let (t, top) = (thread_idx().x, block_idx().x * SIDE);
    let mut sum = 0.0;
    for left in (0..cols).step_by(SIDE) {
        tile.fill(|i, j| a.get(top + i, left + j).unwrap_or(0.0));
        let full = sync(tile);
        for j in 0..SIDE {
            sum += full[(t, j)];
        }
        tile = sync(full);
    }
    if top + t < rows {
        sums[top + t] = sum;
    }
}
