//! One thread for each product, on a 3-D grid. No thread loops.
//!
//! ```text
//! thread (x = j, y = i, z = 0)   a[i][0] * b[0][j] --+
//! thread (x = j, y = i, z = 1)   a[i][1] * b[1][j] --+--> c[i][j]
//! thread (x = j, y = i, z = 2)   a[i][2] * b[2][j] --+
//! ```
//!
//! The threads that differ only in z share an element of C. With a plain `+=`, two of them could
//! read the same old value and one product would be lost. An atomic add cannot be split like that.
//! The adds land in any order, so the last bits of a sum may differ from run to run on a GPU.

use core::sync::atomic::Ordering::Relaxed;
use cuda_std::{atomic::AtomicF32, kernel, thread};

/// # Safety
/// `c` holds `rows * cols` elements. The product is added to them, so they start as zeros.
#[kernel]
pub unsafe fn atomic(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize) {
    let j = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let i = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    let r = (thread::block_idx_z() * thread::block_dim_z() + thread::thread_idx_z()) as usize;
    if i < rows && j < cols && r < inner {
        let product = a[i * inner + r] * b[r * cols + j];
        let sum = &*c.add(i * cols + j).cast::<AtomicF32>();
        // Relaxed is enough: no thread reads C, so the adds need no order among themselves.
        sum.fetch_add(product, Relaxed);
    }
}
