//! One thread for each element, and no loop. The grid is rounded up to whole blocks, so the last
//! threads have no element and must do nothing.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9 - -
//! block    0 0 0 0 1 1 1 1 2 2 2 2      three blocks of 4
//! thread   0 1 2 3 0 1 2 3 0 1 2 3
//! ```

use core::{num::Wrapping, ops::Add};
use cuda_std::{kernel, thread};

/// # Safety
/// `c` holds `a.len()` elements, and the launch is 1-D.
#[inline(always)]
pub unsafe fn add<T: Copy + Add<Output = T>>(a: &[T], b: &[T], c: *mut T) {
    let block_start = thread::block_idx_x() as usize * thread::block_dim_x() as usize;
    let i = block_start + thread::thread_idx_x() as usize;
    if i < a.len() {
        *c.add(i) = a[i] + b[i];
    }
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_per_thread_i32(a: &[Wrapping<i32>], b: &[Wrapping<i32>], c: *mut Wrapping<i32>) {
    add(a, b, c);
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_per_thread_f32(a: &[f32], b: &[f32], c: *mut f32) {
    add(a, b, c);
}
