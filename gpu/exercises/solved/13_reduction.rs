//! The threads that go on are the lowest, so whole warps drop out, and the rest keep their lanes busy.

#![no_std]
use kit::prelude::*;

const RUN: usize = 256;

#[kernel(block = RUN)]
pub fn run_sums(a: &[f32], #[tile(1)] mut sums: Output<f32>, mut slots: Shared<f32, RUN>) {
    let t = thread_idx().x;
    let mut sum = a.get(global_idx().x).copied().unwrap_or(0.0);
    let mut half = RUN / 2;
    while half > 0 {
        slots.set(t, sum);
        let full = sync(slots);
        if t < half {
            sum += full[t + half];
        }
        slots = sync(full);
        half /= 2;
    }
    if t == 0 {
        sums[block_idx().x] = sum;
    }
}
