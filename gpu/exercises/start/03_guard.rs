//! More threads than elements.
//!
//! Threads come in whole blocks, so the grid is rounded up, and the last block overhangs the data.
//! `global_idx()` is the formula of the last exercise.
//!
//! ```text
//! element  0 1 2 3 4 5 - -
//! block    0 0 0 0 1 1 1 1
//! ```
//!
//! Task: add `factor` times `x` to `y`, in place. This is right only if the blocks fit exactly.
//! Launch: blocks of 32 threads, and enough of them.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn add_scaled(x: &[f32], mut y: Output<f32>, factor: f32) {
    let i = global_idx().x;
    y[i] += factor * x[i];
}
