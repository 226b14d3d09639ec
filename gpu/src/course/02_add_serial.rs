//! One thread does everything, as a CPU would. Right, and the rest of the GPU stands idle.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9
//! thread   0 0 0 0 0 0 0 0 0 0
//! ```

use core::{num::Wrapping, ops::Add};
use cuda_std::kernel;

/// # Safety
/// `c` holds `a.len()` elements, and the launch is one block of one thread.
#[inline(always)]
pub unsafe fn add<T: Copy + Add<Output = T>>(a: &[T], b: &[T], c: *mut T) {
    for i in 0..a.len() {
        *c.add(i) = a[i] + b[i];
    }
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_serial_i32(a: &[Wrapping<i32>], b: &[Wrapping<i32>], c: *mut Wrapping<i32>) {
    add(a, b, c);
}

/// # Safety
/// As for [`add`].
#[kernel]
pub unsafe fn add_serial_f32(a: &[f32], b: &[f32], c: *mut f32) {
    add(a, b, c);
}
