//! Rung 5: vector loads, with each warp on a compact part of C, its warp tile.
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
//! It does that best for lanes that pair up as above. No signature can say that order, so C is a `Scatter`.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
pub const BK: usize = 16;
/// Floats after each row of A's tile, so that the copies into a column fall in different banks.
pub const PADDING: usize = 4;
/// Each of 8 warps makes `WM` × `WN` of them.
const WM: usize = 32;
const WN: usize = 64;
/// Each lane has `TM` × `TN` accumulators: a square of 4 × 4 in each quarter of its warp's tile.
const TM: usize = 8;
const TN: usize = 8;

#[kernel(block = 256, blocks_at_once = 2)]
pub fn warp_tiles(
    #[shape(m, k)] a: Matrix<f32>,
    #[shape(k, n)] b: Matrix<f32>,
    #[shape(m * n)] c: Scatter<f32>,
    m: usize,
    k: usize,
    n: usize,
    mut pipeline: Pipeline<(Tile<f32, BK, BM, PADDING>, Tile<f32, BK, BN>), 2>,
) {
    let (top, left) = (block_idx().y * BM, block_idx().x * BN);
    let (warp, lane) = (warp_id(), lane_id());
    let y = warp / (BN / WN) * WM + (lane / 16 * 2 + lane % 2) * 4;
    let x = warp % (BN / WN) * WN + lane / 2 % 8 * 4;

    let mut acc = [[0.0; TN]; TM];
    let tiles = |step| (a.tile_at((top, step * BK)).transposed(), b.tile_at((step * BK, left)));
    let mut stages = pipeline.start(k.div_ceil(BK), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        unrolled!(kk in 0..BK => {
            let column = join(a_tile.load_vector((kk, y)), a_tile.load_vector((kk, y + WM / 2)));
            let row = join(b_tile.load_vector((kk, x)), b_tile.load_vector((kk, x + WN / 2)));
            add_outer_product(&mut acc, column, row);
        });
    }
    unrolled!(e in 0..TM * TN => {
        let (i, j) = (e / TN, e % TN);
        let (row, col) = (top + y + i / 4 * WM / 2 + i % 4, left + x + j / 4 * WN / 2 + j % 4);
        if row < m && col < n {
            c.store(row * n + col, acc[i][j]);
        }
    });
}

#[inline(always)]
fn join([a, b, c, d]: [f32; 4], [e, f, g, h]: [f32; 4]) -> [f32; 8] {
    [a, b, c, d, e, f, g, h]
}

/// Goes down and up the columns, so that each multiply-add shares an input with the last. The register
/// file cannot deliver three new values at every cycle.
#[inline(always)]
fn add_outer_product(acc: &mut [[f32; TN]; TM], column: [f32; TM], row: [f32; TN]) {
    unrolled!(j in 0..TN => {
        for down in 0..TM {
            let i = if j % 2 == 0 { down } else { TM - 1 - down };
            acc[i][j] = column[i].mul_add(row[j], acc[i][j]);
        }
    });
}
