//! For a very small K, where the time goes into writing C.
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

use super::parts::rasterisation::{self, ceil_div};
use crate::sizes::Tiling;
use crate::tilings::shallow::{PADDING, VARIANTS};
use cuda_std::{shared_array, thread};
use kit::raw::ampere::convert;
use kit::raw::{Bf16, Stored, Vec4, View, F16};

const TILE: Tiling = VARIANTS[0].tiling;
const WARPS: usize = TILE.threads / 32;
/// One thread's rows and columns.
const TM: usize = TILE.m / WARPS;
const TN: usize = TILE.n / 32;

/// For each index of K, a column of A.
type TileOfA = [[Vec4<f32>; (TILE.m + PADDING) / 4]; TILE.k];
/// For each index of K, every lane's columns of B.
type TileOfB = [[Vec4<f32>; 32]; TILE.k];

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes, and the tiles are shared memory. The grid is as
/// [`rasterisation::tile_origin`] needs it.
#[inline(always)]
unsafe fn gemm<T: Stored>(
    (a, b, c): (*const T, *const T, *mut T),
    [m, k, n]: [u32; 3],
    (a_tile, b_tile): (*mut TileOfA, *mut TileOfB),
) {
    let [top, left] = rasterisation::tile_origin(TILE, m, n);
    // The remainder tells the compiler that no index below is out of range.
    let t = thread::thread_idx_x() as usize % TILE.threads;
    let (warp, lane) = (t / 32, t % 32);
    let (a_vector, a_kk) = (t / TILE.k, t % TILE.k);
    let mut a = View::new(a, m, k).from(top + 4 * a_vector, a_kk);
    let mut b = View::new(b, k, n).from(warp, left + lane);

    let mut acc = [[0.0; TN]; TM];
    for step in 0..ceil_div(k, TILE.k) {
        let of_a = load_vec4(a, [1, 0]);
        let of_b = [load_vec4(b, [0, 32]), load_vec4(b.from(WARPS, 0), [0, 32])];
        (*a_tile)[a_kk][a_vector] = of_a;
        (*b_tile)[warp][lane] = of_b[0];
        (*b_tile)[warp + WARPS][lane] = of_b[1];
        (a, b) = (a.from(0, TILE.k), b.from(TILE.k, 0));
        thread::sync_threads();
        for kk in 0..(k - step * TILE.k as u32).min(TILE.k as u32) {
            let kk = kk as usize % TILE.k;
            let column = [(*a_tile)[kk][2 * warp].0, (*a_tile)[kk][2 * warp + 1].0];
            let row = (*b_tile)[kk][lane].0;
            for e in 0..TM * TN {
                let (i, j) = (e / TN, e % TN);
                acc[i][j] += column[i / 4][i % 4] * row[j];
            }
        }
        thread::sync_threads();
    }
    let c = View::new(c, m, n).from(top + warp * TM, left + lane);
    kit::unrolled!(i in 0..TM => {
        for j in 0..TN {
            c.set(i, j * 32, convert::round(acc[i][j]));
        }
    });
}

/// From the corner on, each value `down` and `right` of the last.
#[inline(always)]
unsafe fn load_vec4<T: Stored>(matrix: View<T>, [down, right]: [usize; 2]) -> Vec4<f32> {
    let value = |e: usize| matrix.get(e * down, e * right).to_f32();
    Vec4([value(0), value(1), value(2), value(3)])
}

macro_rules! entries {
    ($name:tt: $bm:tt x $bn:tt x $bk:tt, 1 stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned false;) => {
        // Each thread loads one vector of A and two of B.
        const _: () = assert!(TM == 8 && TN == 4 && $bk == 2 * WARPS);
        entries!(@for "f32", [$threads, $blocks_per_sm], f32);
        entries!(@for "bf16", [$threads, $blocks_per_sm], Bf16);
        entries!(@for "f16", [$threads, $blocks_per_sm], F16);
    };
    (@for $name:tt, $bounds:tt, $type:ty) => {
        entry_named!(["shallow_", $name], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type, m: u32, k: u32, n: u32) {
                let a_tile = shared_array![TileOfA; 1];
                let b_tile = shared_array![TileOfB; 1];
                gemm((a, b, c), [m, k, n], (a_tile, b_tile));
            }
        );
    };
}

shallow_variants!(entries);
