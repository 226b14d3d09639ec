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
use crate::device::{Bf16, Stored};
use crate::tilings::REGISTERS;
use cuda_std::{kernel, shared_array, thread};

const SIDE: usize = REGISTERS.rows;
const DEPTH: usize = REGISTERS.depth;
const THREADS: usize = REGISTERS.threads;
/// The threads form a square of this side.
const SPREAD: usize = 16;
const PATCH: usize = SIDE / SPREAD;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes, and each tile is `SIDE * DEPTH` floats of shared
/// memory. The launch is 1-D, with a block for each tile of C.
#[inline(always)]
unsafe fn product<T: Stored>(
    (a, b, c): (*const T, *const T, *mut T),
    [rows, inner, cols]: [u32; 3],
    [a_tile, b_tile]: [*mut f32; 2],
) {
    let [top, left] = schedule::corner(REGISTERS, rows, cols);
    let t = thread::thread_idx_x() as usize;
    let (y, x) = (t / SPREAD, t % SPREAD);
    let (own_rows, own_cols) = (a_tile.add(y * DEPTH), b_tile.add(x));
    // Positions are counted in 32 bits, which take half the registers.
    let (first_i, j) = ((top + t / DEPTH) as u32, (left + t % SIDE) as u32);
    let at = |row: u32, length: u32, col: u32| row as usize * length as usize + col as usize;

    let mut sums = [[0.0f32; PATCH]; PATCH];
    for step in 0..schedule::pieces(inner, DEPTH) {
        // Each pass of the block fills the next `THREADS` places of each tile.
        for pass in 0..SIDE * DEPTH / THREADS {
            let i = first_i + (pass * THREADS / DEPTH) as u32;
            let r = step * DEPTH as u32 + (t % DEPTH) as u32;
            *a_tile.add(t).add(pass * THREADS) =
                if i < rows && r < inner { (*a.add(at(i, inner, r))).to_f32() } else { 0.0 };
            let r = step * DEPTH as u32 + (t / SIDE) as u32 + (pass * THREADS / SIDE) as u32;
            *b_tile.add(t).add(pass * THREADS) =
                if r < inner && j < cols { (*b.add(at(r, cols, j))).to_f32() } else { 0.0 };
        }
        thread::sync_threads();
        crate::unrolled!(r in 0..DEPTH => {
            let (mut column, mut row) = ([0.0; PATCH], [0.0; PATCH]);
            for k in 0..PATCH {
                column[k] = *own_rows.add(k * SPREAD * DEPTH + r);
                row[k] = *own_cols.add(r * SIDE + k * SPREAD);
            }
            add_outer_product(&mut sums, column, row);
        });
        thread::sync_threads();
    }
    crate::unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            let (row, col) = ((top + y + i * SPREAD) as u32, (left + x + j * SPREAD) as u32);
            if row < rows && col < cols {
                *c.add(at(row, cols, col)) = T::from_f32(sums[i][j]);
            }
        }
    });
}

#[inline(always)]
fn add_outer_product(sums: &mut [[f32; PATCH]; PATCH], column: [f32; PATCH], row: [f32; PATCH]) {
    crate::unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            sums[i][j] += column[i] * row[j];
        }
    });
}

macro_rules! entry {
    ($name:ident, $type:ty) => {
        /// # Safety
        /// As for `product`.
        #[kernel]
        #[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(256)))]
        pub unsafe fn $name(
            a: *const $type,
            b: *const $type,
            c: *mut $type,
            rows: u32,
            inner: u32,
            cols: u32,
        ) {
            let a_tile = shared_array![f32; SIDE * DEPTH];
            let b_tile = shared_array![f32; DEPTH * SIDE];
            product((a, b, c), [rows, inner, cols], [a_tile, b_tile]);
        }
    };
}

entry!(registers_f32, f32);
entry!(registers_bf16, Bf16);
