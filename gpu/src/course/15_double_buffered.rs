//! Rung 3: register tiles, with the next step's tiles on their way while this step's are multiplied.
//!
//! ```text
//!            step 0      step 1      step 2
//! stage 0    multiply    copy        multiply
//! stage 1    copy        multiply    copy
//! ```
//!
//! A copy is only started, and goes on while the thread computes. The stage that is written is never
//! the one that is read, so one barrier a step is enough. It is in `next`.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
pub const BK: usize = 16;
/// The threads form a square of this side.
const SPREAD: usize = 16;
/// Each has `TM` × `TN` accumulators, which lie `SPREAD` apart.
const TM: usize = BM / SPREAD;
const TN: usize = BN / SPREAD;

#[kernel(block = (SPREAD, SPREAD), blocks_at_once = 2)]
pub fn double_buffered(
    #[shape(m, k)] a: Matrix<f32>,
    #[shape(k, n)] b: Matrix<f32>,
    #[shape(m, n)]
    #[tile(BM, BN)]
    mut c: MatrixOutput<f32>,
    m: usize,
    k: usize,
    n: usize,
    mut pipeline: Pipeline<(Tile<f32, BM, BK>, Tile<f32, BK, BN>), 2>,
) {
    let [top, left] = c.corner();
    let (y, x) = (thread_idx().y, thread_idx().x);

    let mut acc = [[0.0; TN]; TM];
    let tiles = |step| (a.tile_at((top, step * BK)), b.tile_at((step * BK, left)));
    let mut stages = pipeline.start(k.div_ceil(BK), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        unrolled!(kk in 0..BK => {
            let column = a_tile.load_strided((y, kk), (SPREAD, 0));
            let row = b_tile.load_strided((kk, x), (0, SPREAD));
            add_outer_product(&mut acc, column, row);
        });
    }
    unrolled!(e in 0..TM * TN => {
        let (i, j) = (top + y + e / TN * SPREAD, left + x + e % TN * SPREAD);
        if i < m && j < n {
            c[(i, j)] = acc[e / TN][e % TN];
        }
    });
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
