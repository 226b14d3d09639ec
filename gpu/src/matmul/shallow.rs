//! For a very short inner size, where the time goes into writing C.
//!
//! ```text
//! lane     0 1 2 . . 31 0 1 2 . . 31 . . .
//! warp 0   + + + + + +  + + + + + +          8 rows, and 4 columns for each lane
//! warp 1   + + + + + +  + + + + + +
//! ```
//!
//! It has the outer products of `registers`. But with so few of them to each element, what counts
//! is all the rest. So no product is made past the end of the sum, each store of a warp is one run
//! of a row, and blocks are small enough that some compute while others wait.

use super::parts::schedule;
use crate::tilings::shallow::VARIANTS;
use crate::tilings::Tiling;
use cuda_std::{shared_array, thread};
use kit::raw::ampere::convert;
use kit::raw::{Bf16, Quad, Stored, View, F16};

const TILE: Tiling = VARIANTS[0].tiling;
const WARPS: usize = TILE.threads / 32;
/// One thread's rows and columns.
const DOWN: usize = TILE.rows / WARPS;
const ACROSS: usize = TILE.cols / 32;

/// For each r, a column of A. The spare four move the next column to other banks.
type TileOfA = [[Quad<f32>; TILE.rows / 4 + 1]; TILE.depth];
/// For each r, every lane's columns of B.
type TileOfB = [[Quad<f32>; 32]; TILE.depth];

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes, and the tiles are shared memory. The grid is as
/// [`schedule::corner`] needs it.
#[inline(always)]
unsafe fn product<T: Stored>(
    (a, b, c): (*const T, *const T, *mut T),
    [rows, inner, cols]: [u32; 3],
    (a_tile, b_tile): (*mut TileOfA, *mut TileOfB),
) {
    let [top, left] = schedule::corner(TILE, rows, cols);
    // The remainder tells the compiler that no index below is out of range.
    let t = thread::thread_idx_x() as usize % TILE.threads;
    let (warp, lane) = (t / 32, t % 32);
    let (a_four, a_r) = (t / TILE.depth, t % TILE.depth);
    let mut a = View::new(a, rows, inner).from(top + 4 * a_four, a_r);
    let mut b = View::new(b, inner, cols).from(warp, left + lane);

    let mut sums = [[0.0; ACROSS]; DOWN];
    for step in 0..schedule::pieces(inner, TILE.depth) {
        let of_a = load_four(a, [1, 0]);
        let of_b = [load_four(b, [0, 32]), load_four(b.from(WARPS, 0), [0, 32])];
        (*a_tile)[a_r][a_four] = of_a;
        (*b_tile)[warp][lane] = of_b[0];
        (*b_tile)[warp + WARPS][lane] = of_b[1];
        (a, b) = (a.from(0, TILE.depth), b.from(TILE.depth, 0));
        thread::sync_threads();
        for r in 0..(inner - step * TILE.depth as u32).min(TILE.depth as u32) {
            let r = r as usize % TILE.depth;
            let column = [(*a_tile)[r][2 * warp].0, (*a_tile)[r][2 * warp + 1].0];
            let row = (*b_tile)[r][lane].0;
            for k in 0..DOWN * ACROSS {
                let (i, j) = (k / ACROSS, k % ACROSS);
                sums[i][j] += column[i / 4][i % 4] * row[j];
            }
        }
        thread::sync_threads();
    }
    let c = View::new(c, rows, cols).from(top + warp * DOWN, left + lane);
    kit::unrolled!(i in 0..DOWN => {
        for j in 0..ACROSS {
            c.set(i, j * 32, convert::round(sums[i][j]));
        }
    });
}

/// From the corner on, each value `down` and `right` of the last.
#[inline(always)]
unsafe fn load_four<T: Stored>(matrix: View<T>, [down, right]: [usize; 2]) -> Quad<f32> {
    let value = |k: usize| matrix.get(k * down, k * right).to_f32();
    Quad([value(0), value(1), value(2), value(3)])
}

macro_rules! entries {
    ($name:tt: $rows:tt x $cols:tt x $depth:tt, 1 stages, $threads:tt threads,
        $at_once:tt at once, aligned false;) => {
        // Each thread loads one four of A and two of B.
        const _: () = assert!(DOWN == 8 && ACROSS == 4 && $depth == 2 * WARPS);
        entries!(@for "f32", [$threads, $at_once], f32);
        entries!(@for "bf16", [$threads, $at_once], Bf16);
        entries!(@for "f16", [$threads, $at_once], F16);
    };
    (@for $name:tt, $bounds:tt, $type:ty) => {
        entry_named!(["shallow_", $name], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type, rows: u32, inner: u32, cols: u32) {
                let a_tile = shared_array![TileOfA; 1];
                let b_tile = shared_array![TileOfB; 1];
                product((a, b, c), [rows, inner, cols], (a_tile, b_tile));
            }
        );
    };
}

shallow_variants!(entries);
