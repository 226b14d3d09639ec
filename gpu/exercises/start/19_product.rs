//! A matrix product, with a thread for each result.
//!
//! Each element of C = A × B is a sum over the inner index r, of `a[(i, r)] * b[(r, j)]`. Of the
//! three loops that a CPU would run, two become the grid.
//!
//! ```text
//!     A          B          C
//!   . . .      . b .      . . .
//!   a a a  ×   . b .  =   . c .
//!              . b .
//! ```
//!
//! Task: write it. The next three exercises make it quick.
//! Launch: blocks of 16 × 16 threads, and enough of them to cover `c`.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn product(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)] mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    // Find this thread's row and column, and sum that one element of `c`.
}
