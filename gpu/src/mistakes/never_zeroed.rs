//! Atomic adds into a C that was never zeroed.
//!
//! The kernel is right, and its caller is wrong: it adds to whatever C held. Fresh GPU memory is
//! often zero, so the first run passes and the second gives double.

use core::sync::atomic::Ordering::Relaxed;
use cuda_std::{atomic::AtomicF32, kernel, thread};

#[kernel]
pub unsafe fn never_zeroed(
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
        let sum = &*c.add(i * cols + j).cast::<AtomicF32>();
        sum.fetch_add(*a.add(i * inner + r) * *b.add(r * cols + j), Relaxed);
    }
}
