//! The loop's own test is the guard. The kit has this loop as `b.fill(|i| ...)`.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn rectify(a: &[f32], mut b: Output<f32>) {
    let threads = grid_dim().x * block_dim().x;
    for i in (global_idx().x..a.len()).step_by(threads) {
        b[i] = a[i].max(0.0);
    }
}
