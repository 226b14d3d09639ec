//! Rung 5: `vector_loads`, with each warp on a compact patch of C.
//!
//! ```text
//! vector_loads    0  1  2  3  4  5  6  7  8 ... 15      warp_tiles    0  2  4  6  8 10 12 14
//!                16 17 18 19 20 21 22 23 24 ... 31                    1  3  5  7  9 11 13 15
//!                                                                    16 18 20 22 24 26 28 30
//!                 which lane has which 4 × 4 sums                    17 19 21 23 25 27 29 31
//! ```
//!
//! Lanes in one row want the same values of A, and lanes in one column the same values of B. A squarer
//! grid wants fewer different values in all, and shared memory hands each to several lanes at once.

use super::double_buffered::{PATCH, SIDE, THREADS};
use super::vector_loads::product_in_fours;
use crate::tilings::REGISTERS_AT_ONCE;
use kit::prelude::*;

/// Rows and columns from one of a thread's fours to its next.
pub const ROW_GAP: usize = 16;
pub const COL_GAP: usize = 32;

/// # Safety
/// As for [`double_buffered`](super::double_buffered::double_buffered).
#[kernel(block = THREADS, blocks_at_once = REGISTERS_AT_ONCE)]
pub unsafe fn warp_tiles(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let own = first_sum(SIDE, PATCH, PATCH);
    product_in_fours((a, b, c), [rows, inner, cols], own, [ROW_GAP, COL_GAP]);
}

/// The place of this thread's first sum, where each has `rows` × `cols` of them. Lanes pair up as they
/// do because that takes the fewest wavefronts.
#[inline(always)]
pub fn first_sum(tile_cols: usize, rows: usize, cols: usize) -> [usize; 2] {
    let t = cuda_std::thread::thread_idx_x() as usize;
    let (warp, lane, warps_across) = (t / 32, t % 32, tile_cols / (8 * cols));
    [
        warp / warps_across * 4 * rows + (lane / 16 * 2 + lane % 2) * 4,
        warp % warps_across * 8 * cols + lane / 2 % 8 * 4,
    ]
}
