//! Kernels for the published error. None of the estimate's constants comes from these.

use kit::prelude::*;

#[kernel]
pub fn gelu(a: &[f32], mut b: Output<f32>) {
    b.fill(|i| 0.5 * a[i] * (1.0 + (0.797_884_6 * (a[i] + 0.044715 * a[i].powi(3))).tanh()));
}

#[kernel]
pub fn row_greatest(a: &[f32], mut b: Output<f32>, columns: usize) {
    b.fill(|i| (0..columns).map(|j| a[i * columns + j]).fold(0.0, f32::max));
}

#[kernel]
pub fn column_greatest(a: &[f32], mut b: Output<f32>, columns: usize) {
    b.fill(|j| (0..a.len() / columns).map(|i| a[i * columns + j]).fold(0.0, f32::max));
}

#[kernel]
pub fn follow(next: &[u32], mut b: Output<u32>, hops: u32) {
    b.fill(|i| (0..hops).fold(i as u32, |at, _| next[at as usize]));
}

#[kernel]
pub fn common_divisor(a: &[u32], mut b: Output<u32>) {
    b.fill(|i| {
        let (mut x, mut y) = (a[i], i as u32);
        while y != 0 {
            (x, y) = (y, x % y);
        }
        x
    });
}

#[kernel]
pub fn resample(a: &[f32], mut b: Output<f32>, step: f32) {
    b.fill(|i| {
        let at = i as f32 * step;
        let (left, part) = (at as usize, at.fract());
        a[left] * (1.0 - part) + a[left + 1] * part
    });
}
