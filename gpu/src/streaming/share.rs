//! A thread's share of a block's values, in registers.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9      Neighbouring threads take neighbouring elements. A thread
//! thread   0 1 2 3 0 1 2 3 0 1      waits only when it uses a value, so all of its loads overlap.
//! ```

use kit::prelude::*;

use super::sizes::DEPTH;

/// Calls `visit` with the number and the address of each of this thread's elements, among the `length`
/// from `first` on. Each guard is one comparison of 32 bits, and each address a constant away.
#[inline(always)]
fn each<const THREADS: usize>(
    first: *mut f32,
    length: usize,
    mut visit: impl FnMut(usize, *mut f32),
) {
    let t = thread_idx().x;
    let (mine, left) = (first.wrapping_add(t), length.min(DEPTH * THREADS) as i32 - t as i32);
    unrolled!(n in 0..DEPTH => {
        if ((n * THREADS) as i32) < left {
            visit(n, mine.wrapping_add(n * THREADS));
        }
    });
}

/// From the start of `values`, with `beyond` for whatever is past their end.
#[inline(always)]
pub fn load<const THREADS: usize>(values: &[f32], beyond: f32) -> [f32; DEPTH] {
    let mut held = [beyond; DEPTH];
    // SAFETY: `each` stays within the slice, which is only read.
    each::<THREADS>(values.as_ptr() as *mut f32, values.len(), |n, at| held[n] = unsafe { *at });
    held
}

/// # Safety
/// `first` leads to `length` elements, and no other block touches those that this one has room for.
#[inline(always)]
pub unsafe fn store<const THREADS: usize>(first: *mut f32, length: usize, held: [f32; DEPTH]) {
    each::<THREADS>(first, length, |n, at| *at = held[n]);
}
