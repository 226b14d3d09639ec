//! One thread for each element of the result.
//!
//! A warp writes 32 neighbours in a row of B. But it reads them from a column of A, where each lies in
//! a sector of its own, so seven eighths of what it fetches is not wanted.

use kit::prelude::*;

#[kernel]
pub fn transpose_naive(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(cols * rows)] mut b: Output<f32>,
    rows: usize,
    cols: usize,
) {
    b.fill(|n| a[(n % rows, n / rows)]);
}
