//! Rung 7: tensor cores. Two instructions have a warp multiply 16 × 16 of A by 16 × 16 of B.
//!
//! ```text
//!             B's pieces
//!               b b b b
//! A's       a   + + + +
//! pieces    a   + + + +      one warp's sums: again an outer product, now of pieces
//!           a   + + + +
//!           a   + + + +
//! ```
//!
//! The inputs have 16 bits and the sums 32. The pipeline is that of `pipelined`, but the tiles are
//! laid out for dealing pieces to the lanes: `Swizzled` where rows have an even length, and
//! `Shifted`, which is slower, for any rows.

use super::parts::schedule;
use super::parts::slices::{self, Sides};
use crate::tilings::Tiling;
use cuda_std::thread;
use kit::raw::ampere::mma::{self, Operand};
use kit::raw::ampere::{async_copy, Outgoing, SharedAddress, Shifted, Swizzled};
use kit::raw::{Bf16, Half, Stored, View, F16};

const DEPTH: usize = 64;
const THREADS: usize = 128;

type Sums<const M: usize, const N: usize> = [[[[f32; 2]; 4]; N]; M];

/// Each warp sums `M` × `N` pieces. `PENDING` is two fewer than the stages.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes as the tiles need them, and `c` is as [`Sides::put`]
/// needs it. The grid's x counts tiles, and blocks have the threads and the shared memory that the
/// variant states.
#[inline(always)]
unsafe fn product<
    T: Half,
    A: Operand,
    B: Operand,
    const ROWS: usize,
    const COLS: usize,
    const M: usize,
    const N: usize,
    const PENDING: usize,
>(
    (a, b, c): (*const T, *const T, *mut T),
    sides: Sides,
) {
    let stages = PENDING + 2;
    let tiling = Tiling { rows: ROWS, cols: COLS, depth: DEPTH, threads: THREADS, stages };
    let [top, left] = schedule::corner(tiling, sides.rows, sides.cols);
    let mut a = sides.of_a(a, A::stride(sides.inner), top);
    let mut b = sides.of_b(b, B::stride(sides.cols), left);
    let (a_stride, b_stride) = (a.stride, b.stride);
    let shared = SharedAddress::dynamic();
    let tiles = |step: u32| {
        let stage = (step % stages as u32) as usize;
        let start = shared.plus(stage * (A::BYTES + B::BYTES));
        (A::new(start, a_stride), B::new(start.plus(A::BYTES), b_stride))
    };
    let t = thread::thread_idx_x() as usize;
    let warps_across = COLS / (16 * N);
    let own = [t / 32 / warps_across * 16 * M, t / 32 % warps_across * 16 * N];

    // The copies run `lead` steps ahead of the products.
    let (steps, lead) = (schedule::pieces(sides.length(), DEPTH), stages as u32 - 1);
    let mut sums = [[[[0.0; 2]; 4]; N]; M];
    for step in 0..steps + lead {
        if step >= lead {
            // One step has arrived, and everybody has finished with the last, whose stage is refilled.
            async_copy::wait::<PENDING>();
            thread::sync_threads();
        }
        if step < steps {
            let (a_tile, b_tile) = tiles(step);
            a_tile.fetch::<T, THREADS>(a, t);
            b_tile.fetch::<T, THREADS>(b, t);
            (a, b) = (a.from(0, DEPTH), b.from(DEPTH, 0));
        }
        async_copy::commit();
        if step >= lead {
            let (tiles, rest) = (tiles(step - lead), sides.length() - (step - lead) * DEPTH as u32);
            if A::IS_QUICK && (M * N < 16 || rest >= DEPTH as u32) {
                kit::unrolled!(piece in 0..DEPTH / 16 => {
                    multiply::<T, A, B, M, N>(&mut sums, tiles, own, piece * 16);
                });
            } else {
                for piece in 0..schedule::pieces(rest.min(DEPTH as u32), 16) as usize {
                    multiply::<T, A, B, M, N>(&mut sums, tiles, own, piece * 16);
                }
            }
        }
    }

    if slices::are_several() {
        let matrix = sides.of_c(c.cast()).from(top, left);
        store(&sums, own, Outgoing::<f32, ROWS, COLS> { start: shared, matrix });
    } else {
        let matrix = View::new(c, sides.rows, sides.cols).from(top, left);
        store(&sums, own, Outgoing::<T, ROWS, COLS> { start: shared, matrix });
    }
}

/// Adds the products for 16 values of r to the sums of the warp whose corner in the tile is `[y, x]`.
#[inline(always)]
unsafe fn multiply<T: Half, A: Operand, B: Operand, const M: usize, const N: usize>(
    sums: &mut Sums<M, N>,
    (a_tile, b_tile): (A, B),
    [y, x]: [usize; 2],
    r: usize,
) {
    let lane = thread::thread_idx_x() as usize % 32;
    let (mut column, mut row) = ([[0; 4]; M], [[0; 4]; N]);
    for i in 0..M {
        column[i] = a_tile.load_a([y + i * 16, r], lane);
    }
    for j in 0..N {
        row[j] = b_tile.load_b([r, x + j * 16], lane);
    }
    for piece in 0..M * N {
        let (i, j) = (piece / N, piece % N);
        mma::multiply_add::<T>(&mut sums[i][j], column[i], row[j]);
    }
}

/// The finished tile takes the place of the stages.
#[inline(always)]
unsafe fn store<T: Stored, const ROWS: usize, const COLS: usize, const M: usize, const N: usize>(
    sums: &Sums<M, N>,
    [y, x]: [usize; 2],
    tile: Outgoing<T, ROWS, COLS>,
) {
    let t = thread::thread_idx_x() as usize;
    let first = [y + t % 32 / 4, x + t % 4 * 2];
    thread::sync_threads();
    kit::unrolled!(piece in 0..M * N => {
        let (i, j) = (piece / N, piece % N);
        for k in 0..8 {
            let (square, right) = (k / 2, k % 2);
            let offset = [i * 16 + square % 2 * 8, j * 16 + square / 2 * 8 + right];
            tile.set(first, offset, sums[i][j][square][right]);
        }
    });
    thread::sync_threads();
    tile.send::<THREADS>(t);
}

macro_rules! entries {
    ($($name:tt: $rows:tt x $cols:tt x $depth:tt, $stages:tt stages, $threads:tt threads,
        $at_once:tt at once, aligned $aligned:tt, $tile:tt, $m:tt, $n:tt;)*) => {$(
        const _: () = assert!($depth == DEPTH && $threads == THREADS);
        const _: () = assert!($rows * $cols == THREADS * 8 * $m * $n);
        entries!(@for [$name, "_bf16"], [$threads, $at_once], Bf16, $tile, $stages, $rows $cols $m $n);
        entries!(@for [$name, "_f16"], [$threads, $at_once], F16, $tile, $stages, $rows $cols $m $n);
    )*};
    (@for [$($name:tt),*], $bounds:tt, $type:ty, $tile:tt, $stages:tt, $rows:tt $cols:tt $m:tt $n:tt) => {
        entry_named!(["mma_", $($name),*], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type,
                rows: u32, inner: u32, cols: u32, slice: u32) {
                type OfA = $tile<$rows, DEPTH>;
                type OfB = $tile<DEPTH, $cols>;
                let sides = Sides { rows, inner, cols, slice };
                product::<$type, OfA, OfB, $rows, $cols, $m, $n, { $stages - 2 }>((a, b, c), sides);
            }
        );
    };
}

mma_variants!(entries);
