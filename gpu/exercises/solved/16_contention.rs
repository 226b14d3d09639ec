//! Floats round differently in each order, so on a GPU the last bits may change from run to run.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn dot(a: &[f32], b: &[f32], total: &[Atomic<f32>], mut block: Reducer<f32>) {
    let threads = grid_dim().x * block_dim().x;
    let own = (global_idx().x..a.len()).step_by(threads).map(|i| a[i] * b[i]).sum();
    let sum = block.sum(own);
    if thread_idx().x == 0 {
        total[0].fetch_add(sum);
    }
}
