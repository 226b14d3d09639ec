//! Two loads for each multiply-add. All that follows is about making a load serve more of them.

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
    let (i, j) = (global_idx().y, global_idx().x);
    if i < rows && j < cols {
        let mut sum = 0.0;
        for r in 0..inner {
            sum += a[(i, r)] * b[(r, j)];
        }
        c[(i, j)] = sum;
    }
}
