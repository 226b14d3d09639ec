//! `naive` with no `unsafe`, and as fast.
//!
//! The types say what `naive` can only promise in a comment: that the matrices have these shapes,
//! and that each thread writes only its own element of C. A row and a column are checked once, before
//! the loop, so the loop itself has no checks in it.

use kit::prelude::*;

#[kernel]
pub fn safe_naive(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)] mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let (i, j) = (global_idx().y, global_idx().x);
    if i < rows && j < cols {
        c[(i, j)] = a.row(i).pairs(b.column(j)).fold(0.0, |sum, (a, b)| a.mul_add(b, sum));
    }
}
