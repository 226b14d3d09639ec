//! `or` for `and` in a 2-D guard.
//!
//! A thread has a pixel only if it is inside on both axes. With `||`, one that is past the bottom
//! edge goes on as long as it is not past the right edge too.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn or_guard(input: *const f32, output: *mut f32, width: usize, height: usize) {
    let x = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let y = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    // The mistake: this should be `&&`.
    if x < width || y < height {
        let i = y * width + x;
        *output.add(i) = 2.0 * *input.add(i);
    }
}
