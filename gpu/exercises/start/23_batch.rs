//! A batch lies along the grid's z.
//!
//! One small product cannot keep a GPU busy, and a launch for each would cost more than the work. So
//! one launch does a whole batch: x and y find an element as before, and z says of which matrix.
//!
//! A `Tensor<f32, 3>` is such a stack of matrices. `a[(z, i, j)]` is an element, and `a.at(z)` a whole
//! matrix, with `row` and `column`. In a `TensorOutput` the last axis is dealt out along x, the one
//! before it along y, and the one before that along z.
//!
//! Task: each matrix of `c` is the product of those of `a` and `b` at the same place in the batch.
//! Launch: blocks of 8 × 4 threads that cover one matrix, and a layer of those for each of the batch.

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
    let (i, j) = (global_idx().y, global_idx().x);
    if i < rows && j < cols {
        c[(0, i, j)] = (0..cols).map(|r| a[(0, i, r)] * b[(0, r, j)]).sum();
    }
}
