//! A 16-byte load from a row whose length is not a multiple of 4.
//!
//! A wide load needs an address that is a multiple of its size. A buffer starts on one, but with 5
//! values to a row the second row starts at byte 20. Pad the rows, or fall back on single loads.

use cuda_std::{kernel, thread};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Four([f32; 4]);

#[kernel]
pub unsafe fn misaligned_load(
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
        for group in 0..inner / 4 {
            // The mistake: this is aligned only if `inner` is a multiple of 4.
            let four = *a.add(i * inner + 4 * group).cast::<Four>();
            for (n, value) in four.0.iter().enumerate() {
                sum += value * *b.add((4 * group + n) * cols + j);
            }
        }
        for r in inner / 4 * 4..inner {
            sum += *a.add(i * inner + r) * *b.add(r * cols + j);
        }
        *c.add(i * cols + j) = sum;
    }
}
