//! `c.fill(|[z, i, j]| ...)` would find the same indices, and do the guard too.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn products(
    #[shape(batch, rows, cols)] a: Tensor<f32, 3>,
    #[shape(batch, cols, cols)] b: Tensor<f32, 3>,
    #[shape(batch, rows, cols)] mut c: TensorOutput<f32, 3>,
    batch: usize,
    rows: usize,
    cols: usize,
) {
    let (z, i, j) = (block_idx().z, global_idx().y, global_idx().x);
    if i < rows && j < cols {
        c[(z, i, j)] = (0..cols).map(|r| a[(z, i, r)] * b[(z, r, j)]).sum();
    }
}
