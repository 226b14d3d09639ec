//! This is Hillis and Steele's scan. It makes more adds than one thread would, in far fewer steps.

#![no_std]
use kit::prelude::*;

const RUN: usize = 256;

#[kernel(block = RUN)]
pub fn running_totals(a: &[f32], mut totals: Output<f32>, mut slots: Shared<f32, RUN>) {
    let (t, i) = (thread_idx().x, global_idx().x);
    let mut sum = a.get(i).copied().unwrap_or(0.0);
    let mut distance = 1;
    while distance < RUN {
        slots.set(t, sum);
        let full = sync(slots);
        if t >= distance {
            sum += full[t - distance];
        }
        slots = sync(full);
        distance *= 2;
    }
    if i < a.len() {
        totals[i] = sum;
    }
}
