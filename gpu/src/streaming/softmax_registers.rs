//! `softmax_rows` with the row kept in registers, so that it is read once and each exp is taken once.
//!
//! A thread holds 32 values, and the host picks the smallest block that has room for the row.

use kit::math::fast;
use kit::prelude::*;

use super::share;
use super::sizes::{DEPTH, MOST_THREADS};

/// # Safety
/// `b` is as long as `a`, and the grid is one row.
#[kernel(
    block = THREADS,
    softmax_registers_32(THREADS = 32),
    softmax_registers_64(THREADS = 64),
    softmax_registers_128(THREADS = 128),
    softmax_registers_256(THREADS = 256),
    softmax_registers_512(THREADS = 512),
    softmax_registers_1024(THREADS = MOST_THREADS)
)]
pub unsafe fn softmax_registers<const THREADS: usize>(
    a: &[f32],
    b: *mut f32,
    cols: usize,
    mut block: Reducer<f32>,
) {
    let start = block_idx().x * cols;
    let mut held = share::load::<THREADS>(&a[start..][..cols], f32::NEG_INFINITY);

    let (mut greatest, mut total) = (f32::NEG_INFINITY, 0.0);
    unrolled!(n in 0..DEPTH => {
        greatest = greatest.max(held[n]);
    });
    let greatest = block.reduce(greatest, f32::max);
    unrolled!(n in 0..DEPTH => {
        held[n] = fast::exp(held[n] - greatest);
        total += held[n];
    });
    let scale = 1.0 / block.sum(total);
    unrolled!(n in 0..DEPTH => {
        held[n] *= scale;
    });
    share::store::<THREADS>(b.add(start), cols, held);
}
