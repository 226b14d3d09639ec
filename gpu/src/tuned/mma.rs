//! `safe_mma` for any shape: with several sizes of tile, split-K, and rows that start anywhere.
//!
//! The tiles are `Swizzled` where rows have an even length, and `Shifted`, which is slower, for any rows.
//! The accumulators are plain arrays: as a `RegisterTile`, the flat and the unaligned variants took 4% longer.

use super::parts::rasterisation::{self, ceil_div};
use super::parts::split_k::{self, GemmShape};
use crate::sizes::Tiling;
use cuda_std::thread;
use kit::raw::ampere::mma::{self, Operand};
use kit::raw::ampere::{async_copy, EpilogueTile, SharedAddress, Shifted, Swizzled};
use kit::raw::{Bf16, Half, Stored, View, F16};

const BK: usize = 64;
const THREADS: usize = 128;

type Accumulator<const FRAGS_M: usize, const FRAGS_N: usize> = [[[[f32; 2]; 4]; FRAGS_N]; FRAGS_M];

/// Each warp accumulates `FRAGS_M` × `FRAGS_N` fragments. `PENDING` is two fewer than the stages.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes as the tiles need them, and `c` is as [`GemmShape::put`]
/// needs it. The grid's x counts tiles, and blocks have the threads and the shared memory that the
/// variant states.
#[inline(always)]
unsafe fn gemm<
    T: Half,
    A: Operand,
    B: Operand,
    const BM: usize,
    const BN: usize,
    const FRAGS_M: usize,
    const FRAGS_N: usize,
    const PENDING: usize,
>(
    (a, b, c): (*const T, *const T, *mut T),
    shape: GemmShape,
) {
    let stages = PENDING + 2;
    let tiling = Tiling { m: BM, n: BN, k: BK, threads: THREADS, stages };
    let [top, left] = rasterisation::tile_origin(tiling, shape.m, shape.n);
    let mut a = shape.of_a(a, A::stride(shape.k), top);
    let mut b = shape.of_b(b, B::stride(shape.n), left);
    let (a_stride, b_stride) = (a.stride, b.stride);
    let shared = SharedAddress::dynamic();
    let tiles = |step: u32| {
        let stage = (step % stages as u32) as usize;
        let start = shared.plus(stage * (A::BYTES + B::BYTES));
        (A::new(start, a_stride), B::new(start.plus(A::BYTES), b_stride))
    };
    let t = thread::thread_idx_x() as usize;
    let warps_across = BN / (16 * FRAGS_N);
    let own = [t / 32 / warps_across * 16 * FRAGS_M, t / 32 % warps_across * 16 * FRAGS_N];

    // The copies run `lead` steps ahead of the products.
    let (steps, lead) = (ceil_div(shape.length(), BK), stages as u32 - 1);
    let mut acc = [[[[0.0; 2]; 4]; FRAGS_N]; FRAGS_M];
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
            (a, b) = (a.from(0, BK), b.from(BK, 0));
        }
        async_copy::commit();
        if step >= lead {
            let (tiles, rest) = (tiles(step - lead), shape.length() - (step - lead) * BK as u32);
            if A::IS_QUICK && (FRAGS_M * FRAGS_N < 16 || rest >= BK as u32) {
                kit::unrolled!(fragment in 0..BK / 16 => {
                    multiply::<T, A, B, FRAGS_M, FRAGS_N>(&mut acc, tiles, own, fragment * 16);
                });
            } else {
                for fragment in 0..ceil_div(rest.min(BK as u32), 16) as usize {
                    multiply::<T, A, B, FRAGS_M, FRAGS_N>(&mut acc, tiles, own, fragment * 16);
                }
            }
        }
    }

    if split_k::is_split_k() {
        let matrix = shape.of_c(c.cast()).from(top, left);
        store(&acc, own, EpilogueTile::<f32, BM, BN> { start: shared, matrix });
    } else {
        let matrix = View::new(c, shape.m, shape.n).from(top, left);
        store(&acc, own, EpilogueTile::<T, BM, BN> { start: shared, matrix });
    }
}

/// Adds the products for 16 indices of K to the accumulators of the warp whose origin in the
/// tile is `[y, x]`.
#[inline(always)]
unsafe fn multiply<T: Half, A: Operand, B: Operand, const FRAGS_M: usize, const FRAGS_N: usize>(
    acc: &mut Accumulator<FRAGS_M, FRAGS_N>,
    (a_tile, b_tile): (A, B),
    [y, x]: [usize; 2],
    kk: usize,
) {
    let lane = thread::thread_idx_x() as usize % 32;
    let (mut column, mut row) = ([[0; 4]; FRAGS_M], [[0; 4]; FRAGS_N]);
    for i in 0..FRAGS_M {
        column[i] = a_tile.load_a([y + i * 16, kk], lane);
    }
    for j in 0..FRAGS_N {
        row[j] = b_tile.load_b([kk, x + j * 16], lane);
    }
    for fragment in 0..FRAGS_M * FRAGS_N {
        let (i, j) = (fragment / FRAGS_N, fragment % FRAGS_N);
        mma::multiply_add::<T>(&mut acc[i][j], column[i], row[j]);
    }
}

/// The epilogue, in which the finished tile takes the place of the stages.
#[inline(always)]
unsafe fn store<
    T: Stored,
    const BM: usize,
    const BN: usize,
    const FRAGS_M: usize,
    const FRAGS_N: usize,
>(
    acc: &Accumulator<FRAGS_M, FRAGS_N>,
    [y, x]: [usize; 2],
    tile: EpilogueTile<T, BM, BN>,
) {
    let t = thread::thread_idx_x() as usize;
    let first = [y + t % 32 / 4, x + t % 4 * 2];
    thread::sync_threads();
    kit::unrolled!(fragment in 0..FRAGS_M * FRAGS_N => {
        let (i, j) = (fragment / FRAGS_N, fragment % FRAGS_N);
        for e in 0..8 {
            let (square, right) = (e / 2, e % 2);
            let offset = [i * 16 + square % 2 * 8, j * 16 + square / 2 * 8 + right];
            tile.set(first, offset, acc[i][j][square][right]);
        }
    });
    thread::sync_threads();
    tile.send::<THREADS>(t);
}

macro_rules! entries {
    ($($name:tt: $bm:tt x $bn:tt x $bk:tt, $stages:tt stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned $aligned:tt, $tile:tt, $frags_m:tt, $frags_n:tt;)*) => {$(
        const _: () = assert!($bk == BK && $threads == THREADS);
        const _: () = assert!($bm * $bn == THREADS * 8 * $frags_m * $frags_n);
        entries!(@for [$name, "_bf16"], [$threads, $blocks_per_sm], Bf16, $tile, $stages,
            $bm $bn $frags_m $frags_n);
        entries!(@for [$name, "_f16"], [$threads, $blocks_per_sm], F16, $tile, $stages,
            $bm $bn $frags_m $frags_n);
    )*};
    (@for [$($name:tt),*], $bounds:tt, $type:ty, $tile:tt, $stages:tt,
        $bm:tt $bn:tt $frags_m:tt $frags_n:tt) => {
        entry_named!(["mma_", $($name),*], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type,
                m: u32, k: u32, n: u32, slice_k: u32) {
                type OfA = $tile<$bm, BK>;
                type OfB = $tile<BK, $bn>;
                let shape = GemmShape { m, k, n, slice_k };
                gemm::<$type, OfA, OfB, $bm, $bn, $frags_m, $frags_n, { $stages - 2 }>((a, b, c), shape);
            }
        );
    };
}

mma_variants!(entries);
