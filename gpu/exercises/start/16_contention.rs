//! Atomics on one address take turns.
//!
//! That is contention, and it makes a parallel kernel serial. So combine what you can first: within
//! a thread, and then within a block. Only blocks, which share no barrier, need the atomic.
//!
//! A `Reducer` holds the shuffles and the shared memory of the last exercises. If every thread calls
//! `block.sum(value)`, each gets the sum over the block.
//!
//! Task: add the dot product of `a` and `b` to `total[0]`. This is right. Make it quick.
//! Launch: 4 blocks of 128 threads, however long the data is.
//! Budget: one atomic a block, and no more than twice the sectors that `a` and `b` fill.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn dot(a: &[f32], b: &[f32], total: &[Atomic<f32>], mut block: Reducer<f32>) {
    let threads = grid_dim().x * block_dim().x;
    for i in (global_idx().x..a.len()).step_by(threads) {
        total[0].fetch_add(a[i] * b[i]);
    }
}
