//! Plain `+=` where threads share an element of C.
//!
//! `+=` is a load, an add and a store. Two threads can load the same old value, and then the
//! second store wipes out the first one's product. Use an atomic add, or give each element to one
//! thread.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn plain_add(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let j = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let i = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    let r = (thread::block_idx_z() * thread::block_dim_z() + thread::thread_idx_z()) as usize;
    if i < rows && j < cols && r < inner {
        // The mistake: threads that differ only in z share this element.
        *c.add(i * cols + j) += *a.add(i * inner + r) * *b.add(r * cols + j);
    }
}
