//! Rung 4: `double_buffered`, with four values to each load from shared memory.
//!
//! ```text
//! row r of B's tile    b b b b . . . . . . . . b b b b . . . . . . . .     one thread's two fours
//!                      '------- 64 apart -----'
//! ```
//!
//! The four must lie side by side. So a thread's rows and columns come in fours, and A's tile is
//! stored column by column. For each r, 4 loads then feed the 64 multiply-adds, where 16 did.

use super::double_buffered::{for_each_step, DEPTH, PATCH, SIDE, SPREAD, THREADS};
use super::parts::outer_product::add_outer_product;
use super::parts::schedule;
use crate::tilings::pipelined::PADDING;
use crate::tilings::{REGISTERS_AT_ONCE, TWO_STAGES};
use kit::prelude::*;
use kit::raw::ampere::{Padded, SharedAddress};
use kit::raw::View;

/// # Safety
/// As for [`double_buffered`](super::double_buffered::double_buffered).
#[kernel(block = THREADS, blocks_at_once = REGISTERS_AT_ONCE)]
pub unsafe fn vector_loads(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let own = [thread_idx().x / SPREAD * 4, thread_idx().x % SPREAD * 4];
    product_in_fours((a, b, c), [rows, inner, cols], own, [4 * SPREAD; 2]);
}

/// This thread's first sum is at `[y, x]` of the block's tile, and its fours are these gaps apart.
///
/// # Safety
/// As for [`vector_loads`], and each element of the tile falls to one thread.
#[inline(always)]
pub unsafe fn product_in_fours(
    (a, b, c): (*const f32, *const f32, *mut f32),
    [rows, inner, cols]: [u32; 3],
    [y, x]: [usize; 2],
    [row_gap, col_gap]: [usize; 2],
) {
    let [top, left] = schedule::corner(TWO_STAGES, rows, cols);
    let mut sums = [[0.0; PATCH]; PATCH];
    for_each_step(
        (View::new(a, rows, inner).from(top, 0), View::new(b, inner, cols).from(0, left)),
        |a_tile: Padded<DEPTH, SIDE, PADDING>, a| {
            a_tile.fetch_transposed::<THREADS>(a, thread_idx().x);
        },
        |a_tile, b_tile| {
            unrolled!(r in 0..DEPTH => {
                let column = load_fours(a_tile.from(0, y).at(r, 0), row_gap);
                let row = load_fours(b_tile.from(0, x).at(r, 0), col_gap);
                add_outer_product(&mut sums, column, row);
            });
        },
    );
    let c = View::new(c, rows, cols).from(top + y, left + x);
    unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            c.set(i / 4 * row_gap + i % 4, j / 4 * col_gap + j % 4, sums[i][j]);
        }
    });
}

/// # Safety
/// The fours, which are `gap` floats apart, start on 16 bytes, and nobody is writing them.
#[inline(always)]
pub unsafe fn load_fours<const COUNT: usize>(first: SharedAddress, gap: usize) -> [f32; COUNT] {
    let mut values = [0.0; COUNT];
    for four in 0..COUNT / 4 {
        let loaded = first.plus(four * gap * 4).load_four();
        for k in 0..4 {
            values[four * 4 + k] = loaded[k];
        }
    }
    values
}
