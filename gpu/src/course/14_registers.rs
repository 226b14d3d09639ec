//! Rung 2: the outer products of `tiled`, held in registers. This is called register tiling.
//!
//! ```text
//!             8 values of B's row kk
//!               b b b b b b b b
//! 8 values   a  + + + + + + + +
//! of A's     a  + + + + + + + +      one thread's 8 × 8 accumulators
//! column kk  :  : : : : : : : :
//! ```
//!
//! `shared_tiles` reads shared memory twice for each multiply-add. Here 16 reads feed 64 of them.
//! A thread's rows and columns are 16 apart, so that neighbouring threads touch neighbouring values.

use kit::prelude::*;
use kit::Number;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
pub const BK: usize = 16;
/// The threads form a square of this side.
const SPREAD: usize = 16;
/// Each has `TM` × `TN` accumulators.
const TM: usize = BM / SPREAD;
const TN: usize = BN / SPREAD;

#[kernel(
    block = (SPREAD, SPREAD),
    blocks_at_once = 2,
    registers_f32(T = f32),
    registers_bf16(T = Bf16),
    registers_f16(T = F16)
)]
pub fn registers<T: Number>(
    #[shape(m, k)] a: Matrix<T>,
    #[shape(k, n)] b: Matrix<T>,
    #[shape(m, n)]
    #[tile(BM, BN)]
    #[raster(8)]
    mut c: MatrixOutput<T>,
    m: usize,
    k: usize,
    n: usize,
    mut a_tile: Tile<f32, BM, BK>,
    mut b_tile: Tile<f32, BK, BN>,
) {
    let [top, left] = c.corner();
    let (y, x) = (thread_idx().y, thread_idx().x);

    let mut acc = [[0.0; TN]; TM];
    for step in 0..k.div_ceil(BK) {
        a_tile.fill_from(a.tile_at((top, step * BK)), T::to_f32);
        b_tile.fill_from(b.tile_at((step * BK, left)), T::to_f32);
        let (a_full, b_full) = sync((a_tile, b_tile));
        unrolled!(kk in 0..BK => {
            let column = a_full.load_strided((y, kk), (SPREAD, 0));
            let row = b_full.load_strided((kk, x), (0, SPREAD));
            add_outer_product(&mut acc, column, row);
        });
        (a_tile, b_tile) = sync((a_full, b_full));
    }
    unrolled!(e in 0..TM * TN => {
        let (i, j) = (top + y + e / TN * SPREAD, left + x + e % TN * SPREAD);
        if i < m && j < n {
            c[(i, j)] = T::from_f32(acc[e / TN][e % TN]);
        }
    });
}

#[inline(always)]
fn add_outer_product(acc: &mut [[f32; TN]; TM], column: [f32; TM], row: [f32; TN]) {
    unrolled!(i in 0..TM => {
        for j in 0..TN {
            acc[i][j] = column[i].mul_add(row[j], acc[i][j]);
        }
    });
}
