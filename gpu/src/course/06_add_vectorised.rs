//! Each thread adds four neighbouring elements, with one 16-byte load from each input.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9
//! thread   0 0 0 0 1 1 1 1 2 2
//! ```
//!
//! An add is limited by memory alone, and memory is fast only when many bytes are asked for at
//! once. `add_per_thread` has 8 bytes on their way for each thread, and this has 32.

use crate::sizes::ADD_WIDTH;
use core::{num::Wrapping, ops::Add};
use cuda_std::{kernel, thread};
use kit::raw::Vec4;

/// # Safety
/// `b` and `c` hold `a.len()` elements, all three start on 16 bytes, and the launch is 1-D.
#[inline(always)]
pub unsafe fn add<T: Copy + Add<Output = T>>(a: &[T], b: &[T], c: *mut T) {
    let block_start = thread::block_idx_x() as usize * thread::block_dim_x() as usize;
    let first = (block_start + thread::thread_idx_x() as usize) * ADD_WIDTH;
    if first + ADD_WIDTH <= a.len() {
        let Vec4(x) = *a.as_ptr().add(first).cast::<Vec4<T>>();
        let Vec4(y) = *b.as_ptr().add(first).cast::<Vec4<T>>();
        *c.add(first).cast() = Vec4([x[0] + y[0], x[1] + y[1], x[2] + y[2], x[3] + y[3]]);
    } else {
        for i in first..a.len() {
            *c.add(i) = a[i] + b[i];
        }
    }
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_vectorised_i32(a: &[Wrapping<i32>], b: &[Wrapping<i32>], c: *mut Wrapping<i32>) {
    add(a, b, c);
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_vectorised_f32(a: &[f32], b: &[f32], c: *mut f32) {
    add(a, b, c);
}
