//! A grid with two dimensions.
//!
//! Blocks and grids have a y as well as an x, so threads can be laid over a matrix. x runs along a
//! row and y down a column, while an index has the row first: `a[(i, j)]` is row i, column j. The
//! grid can now overhang on two sides.
//!
//! ```text
//!        x →
//!  y   1 2 3        3 2 1
//!  ↓   4 5 6   to   6 5 4
//! ```
//!
//! Task: make `b` the mirror image of `a`, left to right.
//! Launch: blocks 8 threads wide and 4 high, and enough of them to cover `b`.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn mirror(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(rows, cols)] mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
) {
    // Find this thread's row and column, and write that one element of `b`.
}
