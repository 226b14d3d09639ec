//! Here the missing guard was a panic. With raw pointers it is a write into whatever follows `y`.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn add_scaled(x: &[f32], mut y: Output<f32>, factor: f32) {
    let i = global_idx().x;
    if i < x.len() {
        y[i] += factor * x[i];
    }
}
