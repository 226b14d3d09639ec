//! The loop is gone: the launch is the loop.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn squares(a: &[f32], mut b: Output<f32>) {
    let t = thread_idx().x;
    b[t] = a[t] * a[t];
}
