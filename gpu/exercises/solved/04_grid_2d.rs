//! A thread's place says what it writes. It may read from anywhere.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn mirror(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(rows, cols)] mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
) {
    let (i, j) = (global_idx().y, global_idx().x);
    if i < rows && j < cols {
        b[(i, j)] = a[(i, cols - 1 - j)];
    }
}
