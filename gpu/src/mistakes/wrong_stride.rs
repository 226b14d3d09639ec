//! B's rows stepped by the wrong size.
//!
//! A's rows are `inner` long and B's are `cols` long. Using one length for both works until the
//! matrices are not square. Where the index stays in bounds, the only sign is a wrong result.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn wrong_stride(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let j = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let i = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    if i < rows && j < cols {
        let mut sum = 0.0;
        for r in 0..inner {
            // The mistake: B's index should be `r * cols + j`.
            sum += *a.add(i * inner + r) * *b.add(r * inner + j);
        }
        *c.add(i * cols + j) = sum;
    }
}
