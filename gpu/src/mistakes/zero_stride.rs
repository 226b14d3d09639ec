//! A stride of zero, so a loop never ends.
//!
//! The stride should be the number of threads in the grid. This kernel multiplies by the block's
//! index instead of the number of blocks, and in block 0 that is zero. A GPU just never answers.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn zero_stride(a: *const f32, b: *const f32, c: *mut f32, n: usize) {
    let mut i = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    // The mistake: this should be `grid_dim_x`.
    let stride = (thread::block_idx_x() * thread::block_dim_x()) as usize;
    while i < n {
        *c.add(i) = *a.add(i) + *b.add(i);
        i += stride;
    }
}
