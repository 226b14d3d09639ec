//! The ends are dealt with once, while staging, so every thread's sum is the same nine adds.

#![no_std]
use kit::prelude::*;

const THREADS: usize = 128;
const REACH: usize = 4;

#[kernel(block = THREADS)]
pub fn window_sums(
    a: &[f32],
    mut b: Output<f32>,
    mut staged: Shared<f32, { THREADS + 2 * REACH }>,
) {
    let (t, i) = (thread_idx().x, global_idx().x);
    // Before the start, the index wraps round to one that is past the end.
    staged.fill(|slot| a.get((i - t + slot).wrapping_sub(REACH)).copied().unwrap_or(0.0));
    let staged = sync(staged);
    if i < a.len() {
        b[i] = staged[t..=t + 2 * REACH].iter().sum();
    }
}
