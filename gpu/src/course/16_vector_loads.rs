//! Rung 4: double buffering, with a vector of four values to each load from shared memory.
//!
//! ```text
//! row kk of B's tile   b b b b . . . . . . . . b b b b . . . . . . . .     one thread's two vectors
//!                      '------- 64 apart -----'
//! ```
//!
//! The four must lie side by side. So a thread's rows and columns come in fours, and A's tile is stored
//! transposed. For each index of K, 4 loads then feed the 64 multiply-adds, where 16 did.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
pub const BK: usize = 16;
/// Floats after each row of A's tile, so that the copies into a column fall in different banks.
pub const PADDING: usize = 4;
/// The threads form a square of this side.
const SPREAD: usize = 16;
/// Each has `TM` × `TN` accumulators, in squares of 4 × 4 that lie `GAP` apart.
const TM: usize = 8;
const TN: usize = 8;
const GAP: usize = 4 * SPREAD;

#[kernel(block = (SPREAD, SPREAD), blocks_at_once = 2)]
pub fn vector_loads(
    #[shape(m, k)] a: Matrix<f32>,
    #[shape(k, n)] b: Matrix<f32>,
    #[shape(m, n)]
    #[tile(BM, BN)]
    #[per_thread(4, 4)]
    mut c: TensorOutput<f32, 2>,
    m: usize,
    k: usize,
    n: usize,
    mut pipeline: Pipeline<(Tile<f32, BK, BM, PADDING>, Tile<f32, BK, BN>), 2>,
) {
    let [top, left] = c.corner();
    let (y, x) = (4 * thread_idx().y, 4 * thread_idx().x);

    let mut acc = [[0.0; TN]; TM];
    let tiles = |step| (a.tile_at((top, step * BK)).transposed(), b.tile_at((step * BK, left)));
    let mut stages = pipeline.start(k.div_ceil(BK), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        unrolled!(kk in 0..BK => {
            let column = join(a_tile.load_vector((kk, y)), a_tile.load_vector((kk, y + GAP)));
            let row = join(b_tile.load_vector((kk, x)), b_tile.load_vector((kk, x + GAP)));
            add_outer_product(&mut acc, column, row);
        });
    }
    unrolled!(i in 0..TM => {
        let row = top + y + i / 4 * GAP + i % 4;
        c.store_vector((row, left + x), four_of(acc[i], 0));
        c.store_vector((row, left + x + GAP), four_of(acc[i], 4));
    });
}

#[inline(always)]
fn join([a, b, c, d]: [f32; 4], [e, f, g, h]: [f32; 4]) -> [f32; 8] {
    [a, b, c, d, e, f, g, h]
}

/// A 16-byte store needs four neighbouring registers. Adding zero makes those a copy, and leaves ptxas free
/// to keep each accumulator in the register bank that suits the loop.
#[inline(always)]
fn four_of(row: [f32; TN], j: usize) -> [f32; 4] {
    [row[j] + 0.0, row[j + 1] + 0.0, row[j + 2] + 0.0, row[j + 3] + 0.0]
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
