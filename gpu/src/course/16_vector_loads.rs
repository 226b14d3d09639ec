//! Rung 4: `double_buffered`, with a vector of four values to each load from shared memory.
//!
//! ```text
//! row kk of B's tile   b b b b . . . . . . . . b b b b . . . . . . . .     one thread's two vectors
//!                      '------- 64 apart -----'
//! ```
//!
//! The four must lie side by side. So a thread's rows and columns come in fours, and A's tile is stored
//! transposed. For each index of K, 4 loads then feed the 64 multiply-adds, where 16 did.

use super::common::outer_product::add_outer_product;
use super::common::rasterisation;
use super::double_buffered::{for_each_step, BK, BM, SPREAD, THREADS, TM, TN};
use crate::sizes::{REGISTERS_BLOCKS_PER_SM, TRANSPOSED_PADDING, TWO_STAGES};
use kit::prelude::*;
use kit::raw::ampere::{Padded, SharedAddress};
use kit::raw::View;

/// # Safety
/// As for [`double_buffered`](super::double_buffered::double_buffered).
#[kernel(block = THREADS, blocks_at_once = REGISTERS_BLOCKS_PER_SM)]
pub unsafe fn vector_loads(a: *const f32, b: *const f32, c: *mut f32, m: u32, k: u32, n: u32) {
    let own = [thread_idx().x / SPREAD * 4, thread_idx().x % SPREAD * 4];
    vectorised_gemm((a, b, c), [m, k, n], own, [4 * SPREAD; 2]);
}

/// This thread's first accumulator is at `[y, x]` of the block's tile, and its vectors are these gaps apart.
///
/// # Safety
/// As for [`vector_loads`], and each element of the tile falls to one thread.
#[inline(always)]
pub unsafe fn vectorised_gemm(
    (a, b, c): (*const f32, *const f32, *mut f32),
    [m, k, n]: [u32; 3],
    [y, x]: [usize; 2],
    [row_gap, col_gap]: [usize; 2],
) {
    let [top, left] = rasterisation::tile_origin(TWO_STAGES, m, n);
    let mut acc = [[0.0; TN]; TM];
    for_each_step(
        (View::new(a, m, k).from(top, 0), View::new(b, k, n).from(0, left)),
        |a_tile: Padded<BK, BM, TRANSPOSED_PADDING>, a| {
            a_tile.fetch_transposed::<THREADS>(a, thread_idx().x);
        },
        |a_tile, b_tile| {
            unrolled!(kk in 0..BK => {
                let column = load_vectors(a_tile.from(0, y).at(kk, 0), row_gap);
                let row = load_vectors(b_tile.from(0, x).at(kk, 0), col_gap);
                add_outer_product(&mut acc, column, row);
            });
        },
    );
    let c = View::new(c, m, n).from(top + y, left + x);
    unrolled!(i in 0..TM => {
        for j in 0..TN {
            c.set(i / 4 * row_gap + i % 4, j / 4 * col_gap + j % 4, acc[i][j]);
        }
    });
}

/// # Safety
/// The vectors, which are `gap` floats apart, start on 16 bytes, and nobody is writing them.
#[inline(always)]
pub unsafe fn load_vectors<const COUNT: usize>(first: SharedAddress, gap: usize) -> [f32; COUNT] {
    let mut values = [0.0; COUNT];
    for vector in 0..COUNT / 4 {
        let loaded = first.plus(vector * gap * 4).load_vec4();
        for e in 0..4 {
            values[vector * 4 + e] = loaded[e];
        }
    }
    values
}
