//! A 2-D kernel launched in 1-D.
//!
//! The kernel is right, and the launch is wrong: 16 threads in a row are not 4 × 4 threads. They
//! all have y = 0, so only the first row is computed, and the guard sends the other 12 away.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn flat_launch(input: *const f32, output: *mut f32, width: usize, height: usize) {
    let x = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let y = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    if x < width && y < height {
        let i = y * width + x;
        *output.add(i) = 2.0 * *input.add(i);
    }
}
