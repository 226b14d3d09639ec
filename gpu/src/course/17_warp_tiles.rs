//! Rung 5: `vector_loads`, with each warp on a compact part of C, its warp tile.
//!
//! ```text
//! vector_loads    0  1  2  3  4  5  6  7  8 ... 15      warp_tiles    0  2  4  6  8 10 12 14
//!                16 17 18 19 20 21 22 23 24 ... 31                    1  3  5  7  9 11 13 15
//!                                                                    16 18 20 22 24 26 28 30
//!                 which lane has which 4 × 4 of C                    17 19 21 23 25 27 29 31
//! ```
//!
//! Lanes in one row want the same values of A, and lanes in one column the same values of B. A squarer
//! grid wants fewer different values in all, and shared memory broadcasts each to several lanes at once.

use super::double_buffered::{BN, THREADS, TM, TN};
use super::vector_loads::vectorised_gemm;
use crate::sizes::REGISTERS_BLOCKS_PER_SM;
use kit::prelude::*;

/// Rows and columns from one of a thread's vectors to its next.
pub const ROW_GAP: usize = 16;
pub const COL_GAP: usize = 32;

/// # Safety
/// As for [`double_buffered`](super::double_buffered::double_buffered).
#[kernel(block = THREADS, blocks_at_once = REGISTERS_BLOCKS_PER_SM)]
pub unsafe fn warp_tiles(a: *const f32, b: *const f32, c: *mut f32, m: u32, k: u32, n: u32) {
    let own = thread_origin(BN, TM, TN);
    vectorised_gemm((a, b, c), [m, k, n], own, [ROW_GAP, COL_GAP]);
}

/// The place of this thread's first accumulator, where each has `tm` × `tn` of them. Lanes pair up as they
/// do because that takes the fewest wavefronts.
#[inline(always)]
pub fn thread_origin(bn: usize, tm: usize, tn: usize) -> [usize; 2] {
    let t = cuda_std::thread::thread_idx_x() as usize;
    let (warp, lane, warps_across) = (t / 32, t % 32, bn / (8 * tn));
    [
        warp / warps_across * 4 * tm + (lane / 16 * 2 + lane % 2) * 4,
        warp % warps_across * 8 * tn + lane / 2 % 8 * 4,
    ]
}
