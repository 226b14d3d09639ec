//! Running totals, in a few steps.
//!
//! A scan gives each element the sum of all up to and including it. That looks serial, but it is
//! not. If every thread holds the sum of the last d elements, it can add that of the thread d before
//! it, and hold the sum of the last 2d.
//!
//! ```text
//! 3  1  4  1  5  9
//! 3  4  5  5  6 14      after d = 1
//! 3  4  8  9 11 19      after d = 2
//! 3  4  8  9 14 23      after d = 4
//! ```
//!
//! Task: scan each run of 256 values. This is right, but its last thread makes 255 adds. Make it 8.
//! Launch: a block of 256 threads for each run. The last run may be short.
//! Budget: 160 wavefronts of shared loads a block, no atomics, and twice the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

const RUN: usize = 256;

#[kernel(block = RUN)]
pub fn running_totals(a: &[f32], mut totals: Output<f32>, mut slots: Shared<f32, RUN>) {
    let (t, i) = (thread_idx().x, global_idx().x);
    let mut sum = a.get(i).copied().unwrap_or(0.0);
    slots.set(t, sum);
    let full = sync(slots);
    sum += full[..t].iter().sum::<f32>();
    if i < a.len() {
        totals[i] = sum;
    }
}
