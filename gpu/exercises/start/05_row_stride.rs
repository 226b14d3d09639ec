//! A matrix is one long row in memory.
//!
//! Its rows lie one after another, and the distance from the start of one to the start of the next
//! is its row stride. That is more than its width if it is a part of a wider matrix.
//!
//! ```text
//! a    1 2 . . .      rows = 2, cols = 2, stride = 5
//!      3 4 . . .      in memory: 1 2 . . . 3 4 . . .
//! ```
//!
//! Task: copy the first `cols` columns of `a` into `b`. This gets only the first row right.
//! Launch: blocks 8 threads wide and 4 high, and enough of them to cover `b`.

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
        b[(i, j)] = a[i * cols + j];
    }
}
