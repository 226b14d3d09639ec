//! `warp_tiles`, with every load made further ahead of its use.
//!
//! ```text
//! global --cp.async--> shared, two steps ahead --16-byte loads--> registers, one kk ahead
//! ```
//!
//! A warp then hardly ever waits, so an SM needs only a few of them, and each thread can
//! have registers for more accumulators. This is the last of the SIMT kernels, in which each thread does
//! its own arithmetic. The tile's sizes are generic, and `tilings.rs` lists those in use.

use super::parts::rasterisation::{self, ceil_div};
use super::parts::split_k::GemmShape;
use crate::sizes::Tiling;
use crate::sizes::TRANSPOSED_PADDING;
use cuda_std::thread;
use kit::raw::ampere::{async_copy, EpilogueTile, Padded, SharedAddress};
use kit::raw::{Vec4, View};

const STAGES: usize = 3;
/// Rows and columns from one of a thread's vectors to its next.
const ROW_GAP: usize = 16;
const COL_GAP: usize = 32;

/// One step's tiles, known by how far they lie from the first step's. Both have a row for each index of K.
#[derive(Clone, Copy)]
struct Stage<const BM: usize, const BN: usize, const BK: usize>(u32);

impl<const BM: usize, const BN: usize, const BK: usize> Stage<BM, BN, BK> {
    const A_BYTES: usize = Padded::<BK, BM, TRANSPOSED_PADDING>::BYTES;
    const BYTES: u32 = (Self::A_BYTES + Padded::<BK, BN, 0>::BYTES) as u32;
    const LAST: Self = Self((STAGES as u32 - 1) * Self::BYTES);

    #[inline(always)]
    fn next(self) -> Self {
        Self(if self.0 == Self::LAST.0 { 0 } else { self.0 + Self::BYTES })
    }

    #[inline(always)]
    fn tiles(self) -> (Padded<BK, BM, TRANSPOSED_PADDING>, Padded<BK, BN, 0>) {
        let start = SharedAddress::dynamic().plus(self.0 as usize);
        (Padded(start), Padded(start.plus(Self::A_BYTES)))
    }

    /// Starts to copy the next step of A and B here, and moves their corners on.
    #[inline(always)]
    unsafe fn fetch<const THREADS: usize, const WIDTH: usize>(
        self,
        a: &mut View<f32>,
        b: &mut View<f32>,
    ) {
        let ((a_tile, b_tile), t) = (self.tiles(), thread::thread_idx_x() as usize);
        a_tile.fetch_transposed::<THREADS>(*a, t);
        b_tile.fetch::<THREADS, WIDTH>(*b, t);
        async_copy::commit();
        (*a, *b) = (a.from(0, BK), b.from(BK, 0));
    }

    /// What the thread whose first accumulator is at `[y, x]` needs of A's column `kk` and of B's row `kk`.
    #[inline(always)]
    unsafe fn load<const TM: usize, const TN: usize>(
        self,
        kk: usize,
        [y, x]: [usize; 2],
    ) -> ([f32; TM], [f32; TN]) {
        let (a_tile, b_tile) = self.tiles();
        let row = load_vectors(b_tile.from(0, x).at(kk, 0), COL_GAP);
        (load_vectors(a_tile.from(0, y).at(kk, 0), ROW_GAP), row)
    }
}

/// Each thread accumulates `TM` × `TN` elements. B and C are moved `WIDTH` floats at a time: 4 if `n` is a
/// multiple of that, and otherwise 1.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` holds one for each slice of K. The grid's x counts
/// tiles, and blocks have the threads and the shared memory that the variant states.
#[inline(always)]
unsafe fn gemm<
    const BM: usize,
    const BN: usize,
    const BK: usize,
    const THREADS: usize,
    const TM: usize,
    const TN: usize,
    const WIDTH: usize,
>(
    (a, b, c): (*const f32, *const f32, *mut f32),
    shape: GemmShape,
) {
    let tiling = Tiling { m: BM, n: BN, k: BK, threads: THREADS, stages: STAGES };
    let [top, left] = rasterisation::tile_origin(tiling, shape.m, shape.n);
    let (mut a, mut b) = (shape.of_a(a, shape.k, top), shape.of_b(b, shape.n, left));
    let own = thread_origin(BN, TM, TN);

    let (mut reading, mut writing) = (Stage::<BM, BN, BK>(0), Stage(0));
    for _ in 0..STAGES - 1 {
        writing.fetch::<THREADS, WIDTH>(&mut a, &mut b);
        writing = writing.next();
    }
    wait_for_next_step();
    let mut loaded = reading.load(0, own);
    let mut acc = [[0.0f32; TN]; TM];
    for _ in 0..ceil_div(shape.length(), BK) {
        writing.fetch::<THREADS, WIDTH>(&mut a, &mut b);
        kit::unrolled!(kk in 0..BK => {
            let (column, row) = loaded;
            if kk + 1 == BK {
                wait_for_next_step();
                (reading, writing) = (reading.next(), reading);
            }
            loaded = reading.load((kk + 1) % BK, own);
            add_outer_product(&mut acc, column, row);
        });
    }
    async_copy::wait::<0>();
    if WIDTH == 4 {
        store_vectors(&acc, shape.of_c(c).from(top + own[0], left + own[1]));
    } else {
        let matrix = shape.of_c(c).from(top, left);
        let tile = EpilogueTile::<f32, BM, BN> { start: SharedAddress::dynamic(), matrix };
        thread::sync_threads();
        kit::unrolled!(i in 0..TM => {
            for j in 0..TN {
                tile.set(own, [i / 4 * ROW_GAP + i % 4, j / 4 * COL_GAP + j % 4], acc[i][j]);
            }
        });
        thread::sync_threads();
        tile.send::<THREADS>(thread::thread_idx_x() as usize);
    }
}

/// The place of this thread's first accumulator, where each has `tm` × `tn` of them. The lanes lie as in
/// `warp_tiles`.
#[inline(always)]
fn thread_origin(bn: usize, tm: usize, tn: usize) -> [usize; 2] {
    let t = thread::thread_idx_x() as usize;
    let (warp, lane, warps_across) = (t / 32, t % 32, bn / (8 * tn));
    [
        warp / warps_across * 4 * tm + (lane / 16 * 2 + lane % 2) * 4,
        warp % warps_across * 8 * tn + lane / 2 % 8 * 4,
    ]
}

/// # Safety
/// The vectors, which are `gap` floats apart, start on 16 bytes, and nobody is writing them.
#[inline(always)]
unsafe fn load_vectors<const COUNT: usize>(first: SharedAddress, gap: usize) -> [f32; COUNT] {
    let mut values = [0.0; COUNT];
    for vector in 0..COUNT / 4 {
        let loaded = first.plus(vector * gap * 4).load_vec4();
        for e in 0..4 {
            values[vector * 4 + e] = loaded[e];
        }
    }
    values
}

/// Goes down and up the columns, so that each multiply-add shares an input with the last.
/// The register file cannot deliver three new values at every cycle.
#[inline(always)]
fn add_outer_product<const TM: usize, const TN: usize>(
    acc: &mut [[f32; TN]; TM],
    column: [f32; TM],
    row: [f32; TN],
) {
    kit::unrolled!(j in 0..TN => {
        for down in 0..TM {
            let i = if j % 2 == 0 { down } else { TM - 1 - down };
            acc[i][j] += column[i] * row[j];
        }
    });
}

/// After this the next step has arrived, and everybody has loaded all that they need of this one.
#[inline(always)]
fn wait_for_next_step() {
    async_copy::wait::<{ STAGES - 2 }>();
    thread::sync_threads();
}

#[inline(always)]
unsafe fn store_vectors<const TM: usize, const TN: usize>(acc: &[[f32; TN]; TM], c: View<f32>) {
    kit::unrolled!(i in 0..TM => {
        let row = i / 4 * ROW_GAP + i % 4;
        for vector in 0..TN / 4 {
            let (col, j) = (vector * COL_GAP, vector * 4);
            let values = [acc[i][j], acc[i][j + 1], acc[i][j + 2], acc[i][j + 3]];
            if c.has(row, col) {
                // A 16-byte store needs four neighbouring registers. Adding zero makes those a copy,
                // and leaves ptxas free to keep each accumulator in the register bank that suits the loop.
                *c.at(row, col).cast() =
                    Vec4([values[0] + 0.0, values[1] + 0.0, values[2] + 0.0, values[3] + 0.0]);
            }
        }
    });
}

macro_rules! entries {
    ($($name:tt: $bm:tt x $bn:tt x $bk:tt, $stages:tt stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned $aligned:tt, $tm:tt, $tn:tt;)*) => {$(
        const _: () = assert!($stages == STAGES && $bm * $bn == $threads * $tm * $tn);
        entry_named!(["pipelined_", $name], [$threads, $blocks_per_sm],
            (a: *const f32, b: *const f32, c: *mut f32, m: u32, k: u32, n: u32, slice_k: u32) {
                const WIDTH: usize = if $aligned { 4 } else { 1 };
                let shape = GemmShape { m, k, n, slice_k };
                gemm::<$bm, $bn, $bk, $threads, $tm, $tn, WIDTH>((a, b, c), shape);
            }
        );
    )*};
}

pipelined_variants!(entries);
