//! Rows and columns swapped in the grid.
//!
//! The launch spreads columns along x, and the kernel takes x for the row. The guard keeps every
//! access in bounds, so on a matrix that is not square part of C is simply never computed.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn swapped_axes(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    // The mistake: the launch has x for the column and y for the row.
    let j = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    let i = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    if i < rows && j < cols {
        let mut sum = 0.0;
        for r in 0..inner {
            sum += *a.add(i * inner + r) * *b.add(r * cols + j);
        }
        *c.add(i * cols + j) = sum;
    }
}
