//! Doubles the brightness of a picture: a 2-D grid with one thread for each sample.
//!
//! x runs along a row, because threads that are neighbours in x share a warp, and a warp is fastest
//! when it touches neighbouring addresses. Blocks overhang the right and bottom edges.
//!
//! ```text
//!   x ->
//! y +----+----+--..+
//! | |    |    |  ..|
//! v +----+----+--..+      .. threads with no sample
//!   |....|....|....|
//!   +----+----+----+
//! ```

use cuda_std::{kernel, thread};

/// # Safety
/// `output` holds `width * height` samples, and the launch is 2-D.
#[kernel]
pub unsafe fn image(input: &[f32], output: *mut f32, width: usize, height: usize) {
    let x = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let y = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    if x < width && y < height {
        let i = y * width + x;
        *output.add(i) = 2.0 * input[i];
    }
}
