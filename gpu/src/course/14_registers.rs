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

use super::common::rasterisation::{self, ceil_div};
use crate::sizes::{REGISTERS, REGISTERS_BLOCKS_PER_SM};
use kit::prelude::*;
use kit::raw::{Bf16, Stored, View, F16};

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
const BM: usize = REGISTERS.m;
const BN: usize = REGISTERS.n;
const BK: usize = REGISTERS.k;
/// The threads form a square of this side.
const SPREAD: usize = 16;
/// Each has `TM` × `TN` accumulators. The two sizes are equal.
const TM: usize = BM / SPREAD;
const TN: usize = BN / SPREAD;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The grid is as [`rasterisation::tile_origin`] needs it.
#[kernel(
    block = REGISTERS.threads,
    blocks_at_once = REGISTERS_BLOCKS_PER_SM,
    registers_f32(T = f32),
    registers_bf16(T = Bf16),
    registers_f16(T = F16)
)]
pub unsafe fn registers<T: Stored>(
    a: *const T,
    b: *const T,
    c: *mut T,
    m: u32,
    k: u32,
    n: u32,
    mut a_tile: Tile<f32, BM, BK>,
    mut b_tile: Tile<f32, BK, BN>,
) {
    let [top, left] = rasterisation::tile_origin(REGISTERS, m, n);
    let (y, x) = (thread_idx().x / SPREAD, thread_idx().x % SPREAD);
    let mut a = View::new(a, m, k).from(top, 0);
    let mut b = View::new(b, k, n).from(0, left);

    let mut acc = [[0.0; TN]; TM];
    for _ in 0..ceil_div(k, BK) {
        a_tile.fill(|i, kk| a.get(i, kk).to_f32());
        b_tile.fill(|kk, j| b.get(kk, j).to_f32());
        let (a_full, b_full) = sync((a_tile, b_tile));
        unrolled!(kk in 0..BK => {
            let (mut column, mut row) = ([0.0; TM], [0.0; TN]);
            for e in 0..TM {
                column[e] = a_full[(y + e * SPREAD, kk)];
                row[e] = b_full[(kk, x + e * SPREAD)];
            }
            add_outer_product(&mut acc, column, row);
        });
        (a_tile, b_tile) = sync((a_full, b_full));
        (a, b) = (a.from(0, BK), b.from(BK, 0));
    }
    let c = View::new(c, m, n).from(top + y, left + x);
    unrolled!(i in 0..TM => {
        for j in 0..TN {
            c.set(i * SPREAD, j * SPREAD, T::from_f32(acc[i][j]));
        }
    });
}

#[inline(always)]
fn add_outer_product(acc: &mut [[f32; TN]; TM], column: [f32; TM], row: [f32; TN]) {
    unrolled!(i in 0..TM => {
        for j in 0..TN {
            acc[i][j] += column[i] * row[j];
        }
    });
}
