//! Nearly every kernel starts with this formula, so the kit has it as `global_idx()`.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn differences(a: &[f32], b: &[f32], mut c: Output<f32>) {
    let i = block_idx().x * block_dim().x + thread_idx().x;
    c[i] = a[i] - b[i];
}
