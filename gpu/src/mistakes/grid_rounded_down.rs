//! The grid's size rounded down.
//!
//! The kernel is right, and the launch is wrong: 10 / 4 is 2 blocks, which is 8 threads. The last
//! two elements have no thread. The number of blocks is `n.div_ceil(block)`.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn grid_rounded_down(a: *const f32, b: *const f32, c: *mut f32, n: usize) {
    let i = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    if i < n {
        *c.add(i) = *a.add(i) + *b.add(i);
    }
}
