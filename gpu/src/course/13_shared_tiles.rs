//! Rung 1: tiles of both A and B in shared memory, and a thread for each element of C.
//!
//! ```text
//!        A's tile          B's tile
//!        . . . . . . .     . . b .
//! acc += a a a a a a a  ×  . . b .      thread (x, y), 128 products between barriers
//!        . . . . . . .     . . b .
//!        . . . . . . .     : : : :
//! ```
//!
//! `tiled` meets two barriers for every index of K, and keeps its accumulators in shared memory. Here a
//! block goes 128 along K at once, and each accumulator is a register. What is left is that every
//! multiply-add still reads two values from shared memory.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 32;
pub const BN: usize = 32;
pub const BK: usize = 128;

#[kernel(block = (BN, BM))]
pub fn shared_tiles(
    #[shape(m, k)] a: Matrix<f32>,
    #[shape(k, n)] b: Matrix<f32>,
    // Blocks go through C in bands of 8 tiles, so that those which run together share their inputs.
    #[shape(m, n)]
    #[raster(8)]
    mut c: MatrixOutput<f32>,
    m: usize,
    k: usize,
    n: usize,
    mut a_tile: Tile<f32, BM, BK>,
    mut b_tile: Tile<f32, BK, BN>,
) {
    let [top, left] = c.corner();
    let (y, x) = (thread_idx().y, thread_idx().x);

    let mut acc = 0.0;
    for step in 0..k.div_ceil(BK) {
        a_tile.fill_from(a.tile_at((top, step * BK)), |value| value);
        b_tile.fill_from(b.tile_at((step * BK, left)), |value| value);
        let (a_full, b_full) = sync((a_tile, b_tile));
        for kk in 0..BK {
            acc = a_full[(y, kk)].mul_add(b_full[(kk, x)], acc);
        }
        (a_tile, b_tile) = sync((a_full, b_full));
    }
    c.fill(|_, _| acc);
}
