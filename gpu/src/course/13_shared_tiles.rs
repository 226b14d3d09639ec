//! Rung 1: square tiles of A and B in shared memory, and a thread for each element of C.
//!
//! ```text
//!        A's tile    B's tile
//!        . . . .     . . b .
//! acc += a a a a  ×  . . b .      thread (y, x), 32 products between barriers
//!        . . . .     . . b .
//!        . . . .     . . b .
//! ```
//!
//! `tiled` meets two barriers for every index of K, and keeps its accumulators in shared memory. Here a
//! block goes 32 along K at once, and each accumulator is a register. What is left is that every
//! multiply-add still reads two values from shared memory.

use super::common::rasterisation::{self, ceil_div};
use crate::sizes::SHARED_TILES;
use kit::prelude::*;
use kit::raw::View;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
const BM: usize = SHARED_TILES.m;
const BN: usize = SHARED_TILES.n;
const BK: usize = SHARED_TILES.k;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The grid is as [`rasterisation::tile_origin`] needs it.
#[kernel(block = SHARED_TILES.threads)]
pub unsafe fn shared_tiles(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    m: u32,
    k: u32,
    n: u32,
    mut a_tile: Tile<f32, BM, BK>,
    mut b_tile: Tile<f32, BK, BN>,
) {
    let [top, left] = rasterisation::tile_origin(SHARED_TILES, m, n);
    let (y, x) = (thread_idx().x / BN, thread_idx().x % BN);
    let mut a = View::new(a, m, k).from(top, 0);
    let mut b = View::new(b, k, n).from(0, left);

    let mut acc = 0.0;
    for _ in 0..ceil_div(k, BK) {
        a_tile.fill(|i, kk| a.get(i, kk));
        b_tile.fill(|kk, j| b.get(kk, j));
        let (a_full, b_full) = sync((a_tile, b_tile));
        for kk in 0..BK {
            acc = a_full[(y, kk)].mul_add(b_full[(kk, x)], acc);
        }
        (a_tile, b_tile) = sync((a_full, b_full));
        (a, b) = (a.from(0, BK), b.from(BK, 0));
    }
    View::new(c, m, n).set(top + y, left + x, acc);
}
