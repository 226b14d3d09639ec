//! Reads along rows and writes along rows, by turning each square over in shared memory.
//!
//! A column of a 64 × 64 tile would lie in one bank, and a warp would need 32 wavefronts for it. Padding
//! cures that bank conflict: one unused slot after each row moves every row on by a bank.

use kit::prelude::*;

use crate::sizes::streaming::{ROWS_AT_ONCE, SIDE};

#[kernel(block = (SIDE, ROWS_AT_ONCE))]
pub fn transpose_tiled(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(cols, rows)]
    #[tile(SIDE, SIDE)]
    mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    mut square: Tile<f32, SIDE, SIDE, 1>,
) {
    let (top, left) = (block_idx().x * SIDE, block_idx().y * SIDE);
    square.fill(|i, j| a.get(top + i, left + j).unwrap_or(0.0));
    let square = sync(square);
    b.fill(|i, j| square[(j - top, i - left)]);
}
