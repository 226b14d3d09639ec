//! A thread with no result may still have work.
//!
//! Once threads load for each other, the usual guard at the top of a kernel is a mistake. A thread
//! that leaves early takes its share of the loading with it.
//!
//! Task: y = A × x, for a matrix A and a vector x. The block stages 32 values of `x` at a time. This
//! goes wrong when the last block has threads to spare. Mend it, and keep the staging.
//! Launch: blocks of 32 threads, with a thread for each row.
//! Budget: a sector for each element of `a`, and for each block twice the sectors that `x` fills.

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
    if i >= rows {
        return;
    }
    let mut sum = 0.0;
    for left in (0..cols).step_by(STEP) {
        staged.set(t, x.get(left + t).copied().unwrap_or(0.0));
        let piece = sync(staged);
        for j in left..cols.min(left + STEP) {
            sum += a[(i, j)] * piece[j - left];
        }
        staged = sync(piece);
    }
    y[i] = sum;
}
