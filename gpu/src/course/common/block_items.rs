//! Loads a block's tile of values into its threads' registers, and stores it again.
//!
//! ```text
//! vector   0 1 2 3  4 5 6 7    8 9 ...      A vector is four values, which one instruction loads. A thread
//! thread   0 1 2 3  0 1 2 3    4 5          waits only when it uses one, so all of its loads overlap.
//!          '--- warp 0 ---'    '- warp 1
//! ```
//!
//! A vector has to start on 16 bytes. That can leave up to three values over at each end of the tile,
//! and the first threads take one each.

use kit::prelude::*;
use kit::raw::Vec4;
use kit::thread::WARP;

use crate::sizes::streaming::ITEMS_PER_THREAD;

pub const VECTORS: usize = ITEMS_PER_THREAD / 4;
/// A thread's items are those of its vectors, and then one slot for a value that was left over.
pub const LEFTOVER: usize = ITEMS_PER_THREAD;
pub const SLOTS: usize = ITEMS_PER_THREAD + 1;

/// Where this thread's values lie.
struct Places {
    first: *mut Vec4<f32>,
    /// How many vectors there are from there on. With this, each guard is one comparison of 32 bits.
    left: i32,
    leftover: Option<*mut f32>,
}

impl Places {
    #[inline(always)]
    fn new(start: *mut f32, length: usize) -> Self {
        let head = ((start as usize).wrapping_neg() % 16 / 4).min(length);
        let (t, vectors) = (thread_idx().x, (length - head) / 4);
        let first = t / WARP * WARP * VECTORS + t % WARP;
        let leftover = if t < head { t } else { t + 4 * vectors };
        Self {
            first: start.wrapping_add(head + 4 * first).cast(),
            left: vectors as i32 - first as i32,
            leftover: (leftover < length).then(|| start.wrapping_add(leftover)),
        }
    }

    #[inline(always)]
    fn vector(&self, n: usize) -> Option<*mut Vec4<f32>> {
        (((n * WARP) as i32) < self.left).then(|| self.first.wrapping_add(n * WARP))
    }
}

/// The block has a thread for each `ITEMS_PER_THREAD` of the `values`. What is past their end is `beyond`.
#[inline(always)]
pub fn load(values: &[f32], beyond: f32) -> [f32; SLOTS] {
    let (places, mut items) =
        (Places::new(values.as_ptr() as *mut f32, values.len()), [beyond; SLOTS]);
    unrolled!(n in 0..VECTORS => {
        if let Some(at) = places.vector(n) {
            // SAFETY: it is aligned and within the slice.
            items[4 * n..][..4].copy_from_slice(&unsafe { *at }.0);
        }
    });
    if let Some(at) = places.leftover {
        // SAFETY: it is within the slice.
        items[LEFTOVER] = unsafe { *at };
    }
    items
}

/// # Safety
/// `start` leads to `length` elements that no other block touches. It lies as far past a multiple of
/// 16 bytes as the values that were loaded.
#[inline(always)]
pub unsafe fn store(start: *mut f32, length: usize, items: [f32; SLOTS]) {
    let places = Places::new(start, length);
    unrolled!(n in 0..VECTORS => {
        if let Some(at) = places.vector(n) {
            *at = Vec4([items[4 * n], items[4 * n + 1], items[4 * n + 2], items[4 * n + 3]]);
        }
    });
    if let Some(at) = places.leftover {
        *at = items[LEFTOVER];
    }
}

/// The values of this block, where each takes `size`.
#[inline(always)]
pub fn tile(values: &[f32], size: usize) -> &[f32] {
    let rest = &values[block_idx().x * size..];
    &rest[..rest.len().min(size)]
}
