//! Copies a matrix of 16-bit values into rows of another length.
//!
//! The tensor-core kernels move 16 bytes at a time, so every row must start on 16 bytes. Where the
//! rows do not, this pads them on the way in and trims them on the way out.

use crate::tilings::{COPY_WIDTH, STREAMING_THREADS};
use cuda_std::{kernel, thread};

/// A block copies up to `COPY_WIDTH` × `STREAMING_THREADS` consecutive values of `to`.
///
/// # Safety
/// `from` and `to` hold `rows` rows of `from_cols` and `to_cols` values. Blocks are 1-D, of
/// `STREAMING_THREADS` threads.
#[kernel]
pub unsafe fn copy_rows(from: *const u16, to: *mut u16, rows: u32, from_cols: u32, to_cols: u32) {
    let first = thread::block_idx_x() as usize * COPY_WIDTH * STREAMING_THREADS
        + thread::thread_idx_x() as usize;
    // Division is slow, so divide once and then step.
    let (mut row, mut col) = (first / to_cols as usize, (first % to_cols as usize) as u32);
    let step = STREAMING_THREADS as u32;
    let (row_step, col_step) = ((step / to_cols) as usize, step % to_cols);

    let mut values = [0; COPY_WIDTH];
    for value in &mut values {
        if row < rows as usize && col < from_cols {
            *value = *from.add(row * from_cols as usize + col as usize);
        }
        (row, col) = (row + row_step, col + col_step);
        if col >= to_cols {
            (row, col) = (row + 1, col - to_cols);
        }
    }
    for pass in 0..COPY_WIDTH {
        let i = first + pass * STREAMING_THREADS;
        if i < rows as usize * to_cols as usize {
            *to.add(i) = values[pass];
        }
    }
}
