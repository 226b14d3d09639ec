//! Rung 2: the outer products of `tiled`, held in registers.
//!
//! ```text
//!             8 values of B's row r
//!               b b b b b b b b
//! 8 values   a  + + + + + + + +
//! of A's     a  + + + + + + + +      one thread's 8 × 8 sums
//! column r   :  : : : : : : : :
//! ```
//!
//! `shared_tiles` reads shared memory twice for each multiply-add. Here 16 reads feed 64 of them.
//! A thread's rows and columns are 16 apart, so that neighbouring threads touch neighbouring values.

use super::parts::schedule;
use crate::tilings::{REGISTERS, REGISTERS_AT_ONCE};
use kit::prelude::*;
use kit::raw::{Bf16, Stored, View, F16};

const SIDE: usize = REGISTERS.rows;
const DEPTH: usize = REGISTERS.depth;
/// The threads form a square of this side.
const SPREAD: usize = 16;
const PATCH: usize = SIDE / SPREAD;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The grid is as [`schedule::corner`] needs it.
#[kernel(
    block = REGISTERS.threads,
    blocks_at_once = REGISTERS_AT_ONCE,
    registers_f32(T = f32),
    registers_bf16(T = Bf16),
    registers_f16(T = F16)
)]
pub unsafe fn registers<T: Stored>(
    a: *const T,
    b: *const T,
    c: *mut T,
    rows: u32,
    inner: u32,
    cols: u32,
    mut a_tile: Tile<f32, SIDE, DEPTH>,
    mut b_tile: Tile<f32, DEPTH, SIDE>,
) {
    let [top, left] = schedule::corner(REGISTERS, rows, cols);
    let (y, x) = (thread_idx().x / SPREAD, thread_idx().x % SPREAD);
    let mut a = View::new(a, rows, inner).from(top, 0);
    let mut b = View::new(b, inner, cols).from(0, left);

    let mut sums = [[0.0; PATCH]; PATCH];
    for _ in 0..schedule::pieces(inner, DEPTH) {
        a_tile.fill(|i, r| a.get(i, r).to_f32());
        b_tile.fill(|r, j| b.get(r, j).to_f32());
        let (a_full, b_full) = sync((a_tile, b_tile));
        unrolled!(r in 0..DEPTH => {
            let (mut column, mut row) = ([0.0; PATCH], [0.0; PATCH]);
            for k in 0..PATCH {
                column[k] = a_full[(y + k * SPREAD, r)];
                row[k] = b_full[(r, x + k * SPREAD)];
            }
            add_outer_product(&mut sums, column, row);
        });
        (a_tile, b_tile) = sync((a_full, b_full));
        (a, b) = (a.from(0, DEPTH), b.from(DEPTH, 0));
    }
    let c = View::new(c, rows, cols).from(top + y, left + x);
    unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            c.set(i * SPREAD, j * SPREAD, T::from_f32(sums[i][j]));
        }
    });
}

#[inline(always)]
fn add_outer_product(sums: &mut [[f32; PATCH]; PATCH], column: [f32; PATCH], row: [f32; PATCH]) {
    unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            sums[i][j] += column[i] * row[j];
        }
    });
}
