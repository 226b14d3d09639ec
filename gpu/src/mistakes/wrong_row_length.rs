//! `row * height + column` as the index.
//!
//! One row of a picture is `width` elements long. Stepping by the height works on a square, which
//! is what people test with. On a tall picture it runs off the end. On a wide one the rows
//! overlap, and the end is never reached.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn wrong_row_length(input: *const f32, output: *mut f32, width: usize, height: usize) {
    let x = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let y = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    if x < width && y < height {
        let i = y * height + x; // The mistake: this should be `width`.
        *output.add(i) = 2.0 * *input.add(i);
    }
}
