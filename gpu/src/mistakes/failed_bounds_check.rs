//! A failed slice bounds check.
//!
//! Indexing a slice is checked on a GPU too. With `<=` in the guard, thread 10 asks for `a[10]` of
//! 10 and panics. A GPU says only that the launch failed, and not where.

use core::slice;
use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn failed_bounds_check(a: *const f32, b: *const f32, c: *mut f32, n: usize) {
    let (a, b) = (slice::from_raw_parts(a, n), slice::from_raw_parts(b, n));
    let i = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    // The mistake: this should be `<`.
    if i <= n {
        *c.add(i) = a[i] + b[i];
    }
}
