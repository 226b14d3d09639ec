//! Adds up the partial products of a sliced inner size, always in the same order.

use crate::device::{Bf16, Stored};
use crate::tilings::{SLICE_SUMMERS, STREAMING_THREADS};
use cuda_std::{kernel, shared_array, thread};

const ELEMENTS: usize = STREAMING_THREADS / SLICE_SUMMERS;

/// # Safety
/// `partial` holds `slices` matrices of `len` elements and `c` holds one. Blocks are 1-D, of
/// `STREAMING_THREADS` threads, and `shares` is shared memory with a float for each.
#[inline(always)]
unsafe fn sum<T: Stored>(
    partial: *const f32,
    c: *mut T,
    len: usize,
    slices: u32,
    shares: *mut f32,
) {
    let t = thread::thread_idx_x() as usize;
    let i = thread::block_idx_x() as usize * ELEMENTS + t % ELEMENTS;
    // A small C with many slices has too few elements to keep memory busy, so threads share each one.
    let mut share = 0.0;
    let mut slice = t / ELEMENTS;
    while i < len && slice < slices as usize {
        // Eight loads are started before the first is needed.
        let mut values = [0.0; 8];
        for value in &mut values {
            if slice < slices as usize {
                *value = *partial.add(slice * len + i);
            }
            slice += SLICE_SUMMERS;
        }
        share += values.iter().sum::<f32>();
    }
    *shares.add(t) = share;
    thread::sync_threads();
    if t < ELEMENTS && i < len {
        *c.add(i) = T::from_f32((0..SLICE_SUMMERS).map(|s| *shares.add(s * ELEMENTS + t)).sum());
    }
}

/// # Safety
/// As for `sum`.
#[kernel]
pub unsafe fn sum_slices_f32(partial: *const f32, c: *mut f32, len: usize, slices: u32) {
    let shares = shared_array![f32; STREAMING_THREADS];
    sum(partial, c, len, slices, shares);
}

/// # Safety
/// As for `sum`.
#[kernel]
pub unsafe fn sum_slices_bf16(partial: *const f32, c: *mut Bf16, len: usize, slices: u32) {
    let shares = shared_array![f32; STREAMING_THREADS];
    sum(partial, c, len, slices, shares);
}
