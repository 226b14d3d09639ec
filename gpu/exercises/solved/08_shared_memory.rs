//! Slots past the end get a value that changes no answer, so the loop needs no guard.

#![no_std]
use kit::prelude::*;

const RUN: usize = 64;

#[kernel(block = RUN)]
pub fn ranks(a: &[f32], mut smaller: Output<f32>, mut staged: Shared<f32, RUN>) {
    let (t, i) = (thread_idx().x, global_idx().x);
    let own = a.get(i).copied().unwrap_or(f32::INFINITY);
    staged.set(t, own);
    let run = sync(staged);
    if i < a.len() {
        smaller[i] = run.iter().filter(|&&other| other < own).count() as f32;
    }
}
