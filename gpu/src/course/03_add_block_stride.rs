//! One block shares the work. Each thread starts at its own number and steps by the block's size,
//! so in every pass neighbouring threads touch neighbouring elements.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9
//! thread   0 1 2 3 0 1 2 3 0 1      one block of 4
//! ```

use core::{num::Wrapping, ops::Add};
use cuda_std::{kernel, thread};

/// # Safety
/// `c` holds `a.len()` elements, and the launch is one 1-D block.
#[inline(always)]
pub unsafe fn add<T: Copy + Add<Output = T>>(a: &[T], b: &[T], c: *mut T) {
    let stride = thread::block_dim_x() as usize;
    let mut i = thread::thread_idx_x() as usize;
    while i < a.len() {
        *c.add(i) = a[i] + b[i];
        i += stride;
    }
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_block_stride_i32(
    a: &[Wrapping<i32>],
    b: &[Wrapping<i32>],
    c: *mut Wrapping<i32>,
) {
    add(a, b, c);
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_block_stride_f32(a: &[f32], b: &[f32], c: *mut f32) {
    add(a, b, c);
}
