//! Guard the accesses, and never the barriers.

#![no_std]
use kit::prelude::*;

const STEP: usize = 32;

#[kernel(block = STEP)]
pub fn times_vector(
    #[shape(rows, cols)] a: Matrix<f32>,
    x: &[f32],
    mut y: Output<f32>,
    rows: usize,
    cols: usize,
    mut staged: Shared<f32, STEP>,
) {
    let (t, i) = (thread_idx().x, global_idx().x);
    let mut sum = 0.0;
    for left in (0..cols).step_by(STEP) {
        staged.set(t, x.get(left + t).copied().unwrap_or(0.0));
        let piece = sync(staged);
        for j in left..cols.min(left + STEP) {
            sum += a.get(i, j).unwrap_or(0.0) * piece[j - left];
        }
        staged = sync(piece);
    }
    if i < rows {
        y[i] = sum;
    }
}
