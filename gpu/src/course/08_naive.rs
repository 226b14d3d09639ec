//! One thread for each element of C. It walks along a row of A and down a column of B.
//!
//! ```text
//!       A            B            C
//!   . . . . .    . . b .      . . . .
//!   a a a a a  × . . b .   =  . . c .      thread (x = j, y = i)
//!   . . . . .    . . b .      . . . .
//!                . . b .
//!                . . b .
//! ```
//!
//! Nothing is shared, so nothing can race. But every multiply-add loads two values from global
//! memory, and each value is loaded again by every thread of its row or column.

use cuda_std::{kernel, thread};

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes, and the launch is 2-D.
#[kernel]
pub unsafe fn naive(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize) {
    let j = (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let i = (thread::block_idx_y() * thread::block_dim_y() + thread::thread_idx_y()) as usize;
    if i < rows && j < cols {
        let mut sum = 0.0;
        for r in 0..inner {
            // i, r and j are in range. A bounds check would not find that out for free: as a second
            // way out of the loop, it stops the compiler from starting several loads at once.
            sum += a.get_unchecked(i * inner + r) * b.get_unchecked(r * cols + j);
        }
        *c.add(i * cols + j) = sum;
    }
}
