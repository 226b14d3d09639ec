//! A thread's share of a block's values, in registers.
//!
//! ```text
//! quad     0 1 2 3  4 5 6 7    8 9 ...      A quad is four values, which one instruction loads. A thread
//! thread   0 1 2 3  0 1 2 3    4 5          waits only when it uses one, so all of its loads overlap.
//!          '--- warp 0 ---'    '- warp 1
//! ```
//!
//! A quad has to start on 16 bytes. That can leave up to three strays at each end of the values, and
//! the first threads take one each.

use kit::prelude::*;
use kit::raw::Quad;
use kit::thread::WARP;

use super::sizes::DEPTH;

pub const QUADS: usize = DEPTH / 4;
/// Where a share has its stray.
pub const STRAY: usize = DEPTH;
pub const HELD: usize = DEPTH + 1;

/// Where this thread's values lie.
struct Places {
    first: *mut Quad<f32>,
    /// How many quads there are from there on. With this, each guard is one comparison of 32 bits.
    left: i32,
    stray: Option<*mut f32>,
}

impl Places {
    #[inline(always)]
    fn new(start: *mut f32, length: usize) -> Self {
        let head = ((start as usize).wrapping_neg() % 16 / 4).min(length);
        let (t, quads) = (thread_idx().x, (length - head) / 4);
        let first = t / WARP * WARP * QUADS + t % WARP;
        let stray = if t < head { t } else { t + 4 * quads };
        Self {
            first: start.wrapping_add(head + 4 * first).cast(),
            left: quads as i32 - first as i32,
            stray: (stray < length).then(|| start.wrapping_add(stray)),
        }
    }

    #[inline(always)]
    fn quad(&self, n: usize) -> Option<*mut Quad<f32>> {
        (((n * WARP) as i32) < self.left).then(|| self.first.wrapping_add(n * WARP))
    }
}

/// The block has a thread for each `DEPTH` of the `values`. What is past their end is `beyond`.
#[inline(always)]
pub fn load(values: &[f32], beyond: f32) -> [f32; HELD] {
    let (places, mut held) =
        (Places::new(values.as_ptr() as *mut f32, values.len()), [beyond; HELD]);
    unrolled!(n in 0..QUADS => {
        if let Some(at) = places.quad(n) {
            // SAFETY: it is aligned and within the slice.
            held[4 * n..][..4].copy_from_slice(&unsafe { *at }.0);
        }
    });
    if let Some(at) = places.stray {
        // SAFETY: it is within the slice.
        held[STRAY] = unsafe { *at };
    }
    held
}

/// # Safety
/// `start` leads to `length` elements that no other block touches. It lies as far past a multiple of
/// 16 bytes as the values that were loaded.
#[inline(always)]
pub unsafe fn store(start: *mut f32, length: usize, held: [f32; HELD]) {
    let places = Places::new(start, length);
    unrolled!(n in 0..QUADS => {
        if let Some(at) = places.quad(n) {
            *at = Quad([held[4 * n], held[4 * n + 1], held[4 * n + 2], held[4 * n + 3]]);
        }
    });
    if let Some(at) = places.stray {
        *at = held[STRAY];
    }
}

/// The values of this block, where each takes `size`.
#[inline(always)]
pub fn piece(values: &[f32], size: usize) -> &[f32] {
    let rest = &values[block_idx().x * size..];
    &rest[..rest.len().min(size)]
}
