//! `sync` takes the array and gives it back in its other phase, so two bring it round again.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn pass_round(a: &[f32], mut b: Output<f32>, rounds: usize, mut ring: Shared<f32, 256>) {
    let t = thread_idx().x;
    let mut value = a[t];
    for _ in 0..rounds {
        ring.set(t, value);
        let full = sync(ring);
        value += full[(t + 1) % a.len()];
        ring = sync(full);
    }
    b[t] = value;
}
