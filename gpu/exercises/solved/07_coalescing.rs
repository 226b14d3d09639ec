//! What counts is what a warp reads in one instruction, not what a thread reads over time.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn partial_sums(a: &[f32], mut parts: Output<f32>) {
    let (g, threads) = (global_idx().x, grid_dim().x * block_dim().x);
    parts[g] = a.iter().skip(g).step_by(threads).sum();
}
