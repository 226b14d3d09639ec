//! The wrong stride stays in bounds, so no check can catch it. `Matrix` does this sum for you.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn crop(
    a: &[f32],
    #[shape(rows, cols)] mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    stride: usize,
) {
    let (i, j) = (global_idx().y, global_idx().x);
    if i < rows && j < cols {
        b[(i, j)] = a[i * stride + j];
    }
}
