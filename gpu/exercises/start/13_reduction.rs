//! Add up in a tree.
//!
//! A reduction makes one value of many. If one thread adds 256 values, 255 threads watch. Instead,
//! let half of the threads each add one value of the other half to their own, and repeat.
//!
//! ```text
//! 3  1  4  1  5  9  2  6
//! 8 10  6  7                  thread t adds slot t + 4
//! 14 17                       then slot t + 2
//! 31                          then slot t + 1
//! ```
//!
//! Task: sum each run of 256 values. This is right. Make it take 8 steps.
//! Launch: a block of 256 threads for each run. Its element of `sums` belongs to its thread 0.
//! Budget: 40 wavefronts of shared loads a block, no atomics, and twice the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

const RUN: usize = 256;

#[kernel(block = RUN)]
pub fn run_sums(a: &[f32], #[tile(1)] mut sums: Output<f32>, mut slots: Shared<f32, RUN>) {
    let t = thread_idx().x;
    let mut sum = a.get(global_idx().x).copied().unwrap_or(0.0);
    slots.set(t, sum);
    let full = sync(slots);
    if t == 0 {
        sums[block_idx().x] = full.iter().sum();
    }
}
