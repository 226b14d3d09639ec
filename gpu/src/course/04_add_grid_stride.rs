//! Many blocks share the work. Each thread starts at its global index and steps by the number of
//! threads in the grid, so any launch shape covers any length.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9
//! block    0 0 0 0 1 1 1 1 0 0      two blocks of 4
//! thread   0 1 2 3 0 1 2 3 0 1
//! ```

use crate::sizes::MAX_PRINTED_LENGTH;
use core::{num::Wrapping, ops::Add};
use cuda_std::{io::vprintf, kernel, thread};

/// # Safety
/// `c` holds `a.len()` elements, and the launch is 1-D.
#[inline(always)]
pub unsafe fn add<T: Copy + Add<Output = T>>(a: &[T], b: &[T], c: *mut T) {
    let (block, grid_size) = (thread::block_idx_x() as usize, thread::grid_dim_x() as usize);
    let (t, block_size) = (thread::thread_idx_x() as usize, thread::block_dim_x() as usize);
    let stride = grid_size * block_size;

    if a.len() <= MAX_PRINTED_LENGTH {
        // `cuda_std::println!` works too, but brings 6,000 lines of formatting code into the PTX.
        let format = "block %llu, thread %llu: grid size %llu, block size %llu, stride %llu\n\0";
        vprintf(format.as_ptr(), [block, t, grid_size, block_size, stride].as_ptr().cast());
    }

    let mut i = block * block_size + t;
    while i < a.len() {
        *c.add(i) = a[i] + b[i];
        i += stride;
    }
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_grid_stride_i32(a: &[Wrapping<i32>], b: &[Wrapping<i32>], c: *mut Wrapping<i32>) {
    add(a, b, c);
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_grid_stride_f32(a: &[f32], b: &[f32], c: *mut f32) {
    add(a, b, c);
}
