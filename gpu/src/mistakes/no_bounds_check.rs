//! No bounds check.
//!
//! A grid is made of whole blocks, so 10 elements in blocks of 4 get 12 threads. The last two have
//! no element. A GPU rounds allocations up, so it seldom notices.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn no_bounds_check(a: *const f32, b: *const f32, c: *mut f32, _n: usize) {
    let i = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    // The mistake: no `if i < n`.
    *c.add(i) = *a.add(i) + *b.add(i);
}
