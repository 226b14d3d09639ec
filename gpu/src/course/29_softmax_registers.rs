//! `softmax_rows` with the row kept in registers, so that it is read once and each exp is taken once.
//!
//! A thread holds 32 values, and the host picks the smallest block that has room for the row.

use kit::math::fast;
use kit::prelude::*;

use super::common::block_items::{self, SLOTS};
use crate::sizes::streaming::MOST_THREADS;

/// # Safety
/// `b` is as long as `a`, both start on 16 bytes, and the grid is one row.
#[kernel(most_threads = MOST_THREADS)]
pub unsafe fn softmax_registers(a: &[f32], b: *mut f32, cols: usize, mut block: Reducer<f32>) {
    let start = block_idx().x * cols;
    let mut items = block_items::load(&a[start..][..cols], f32::NEG_INFINITY);

    let (mut greatest, mut total) = (f32::NEG_INFINITY, 0.0);
    unrolled!(n in 0..SLOTS => {
        greatest = greatest.max(items[n]);
    });
    let greatest = block.reduce(greatest, f32::max);
    unrolled!(n in 0..SLOTS => {
        items[n] = fast::exp(items[n] - greatest);
        total += items[n];
    });
    let scale = 1.0 / block.sum(total);
    unrolled!(n in 0..SLOTS => {
        items[n] *= scale;
    });
    block_items::store(b.add(start), cols, items);
}
