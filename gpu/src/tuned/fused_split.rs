//! Split on the way. The three bf16 parts of `split`, made inside the GEMM.
//!
//! ```text
//!                               .--split--> A's parts, in shared memory --.
//! global --cp.async--> f32 tiles                                           wgmma
//!                               '--split--> B's parts, in registers ------'
//! ```
//!
//! `split` passes over both inputs twice before it multiplies, which a small or thin GEMM does
//! not repay. This is one launch that reads them once, and splits each step while the tensor cores
//! multiply the last. It cannot know any line's range beforehand, so f16 parts are out, and it takes
//! six products where `split` mostly takes three.
//!
//! Every value is scaled up alike, so that no part is subnormal. A value that is too large for that,
//! or is not finite, makes a sum that is not finite. Its block then starts again, in plain f32.

use super::parts::float_parts::{self, power_of_two, Parts, ThreeBf16, LIFT};
use super::parts::rasterisation::{self, ceil_div};
use super::parts::split_k::GemmShape;
use super::parts::splitting::OutOfRange;
use crate::sizes::{Tiling, RASTER_HEIGHT};
use crate::tilings::fused::{FALLBACK, PADDING};
use cuda_std::thread;
use kit::raw::ampere::{async_copy, warp_max, Padded, SharedAddress, Swizzled};
use kit::raw::hopper::wgmma::{self, Accumulator, Descriptor, Multiply};
use kit::raw::hopper::{dependent_launch, tma};
use kit::raw::layout::{CHUNK_VALUES, WARPGROUP_N, WARPGROUP_THREADS};
use kit::raw::{sync_threads_or, View};

const BK: usize = 32;
const PARTS: usize = ThreeBf16::COUNT;

/// Each part of A has a tile two steps wide: one half is written while the other is multiplied.
type PartOfA<const BM: usize> = Swizzled<BM, { 2 * BK }>;
/// A thread's share of one step of B: for each instruction's part of K, a fragment of each part.
type PartsOfB = [[[u32; 4]; PARTS]; BK / wgmma::K];

/// Makes the tile of C whose corner is at `[top, left]`. `PENDING` is two fewer than the stages.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` holds one for each slice of K. No other block has
/// this tile, and blocks have the threads and the shared memory that the variant states.
#[inline(always)]
unsafe fn gemm<const BM: usize, const BN: usize, const THREADS: usize, const PENDING: usize>(
    (a, b, c): (*const f32, *const f32, *mut f32),
    shape: GemmShape,
    [top, left]: [usize; 2],
) where
    Accumulator<BM>: Multiply,
{
    let stages = PENDING + 2;
    let inputs = (shape.of_a(a, shape.k, top), shape.of_b(b, shape.n, left));
    let (mut a, mut b) = inputs;
    let shared = SharedAddress::first_tile();
    let tiles = |step: u32| {
        let (a_bytes, b_bytes) =
            (Padded::<BM, BK, PADDING>::BYTES, Padded::<BK, BN, PADDING>::BYTES);
        let start = part_of_a::<BM>(shared, PARTS)
            .0
            .plus((step % stages as u32) as usize * (a_bytes + b_bytes));
        (Padded::<BM, BK, PADDING>(start), Padded::<BK, BN, PADDING>(start.plus(a_bytes)))
    };
    dependent_launch::wait_for_prior_grid();

    // A step is fetched, `lead` rounds later it is split, and in the round after that it is multiplied.
    let (steps, lead) = (ceil_div(shape.length(), BK), stages as u32 - 1);
    let (mut total, mut acc) = (Accumulator::<BM>::ZERO, Accumulator::<BM>::ZERO);
    let mut of_b = [[[0; 4]; PARTS]; BK / wgmma::K];
    for round in 0..steps + lead + 1 {
        let half = (round % 2) as usize * BK;
        if round > lead {
            multiply(&mut acc, (shared, BK - half), of_b);
        }
        if round < steps {
            let (a_tile, b_tile) = tiles(round);
            fetch::<BM, BK, THREADS>(a_tile, a);
            fetch::<BK, BN, THREADS>(b_tile, b);
            (a, b) = (a.from(0, BK), b.from(BK, 0));
        }
        async_copy::commit();
        let mut next_of_b = [[[0; 4]; PARTS]; BK / wgmma::K];
        if round.wrapping_sub(lead) < steps {
            let (a_tile, b_tile) = tiles(round - lead);
            next_of_b = split_b(b_tile);
            split_a::<BM, THREADS>(a_tile, (shared, half));
            tma::fence_proxy_async();
        }
        acc.wait::<0>();
        total.add(&acc, 1.0);
        for part_of_k in 0..BK / wgmma::K {
            for part in 0..PARTS {
                of_b[part_of_k][part] = wgmma::moved(next_of_b[part_of_k][part]);
            }
        }
        async_copy::wait::<PENDING>();
        thread::sync_threads();
    }

    let t = thread::thread_idx_x() as usize;
    // Zero times anything finite is zero, and times anything else is NaN.
    let mut nan_if_failed = [0.0; 4];
    for e in 0..Accumulator::<BM>::VALUES {
        nan_if_failed[e % 4] += total.0[e] * 0.0;
        total.0[e] *= power_of_two(-2 * LIFT);
    }
    let c = shape.of_c(c).from(top, left + t / WARPGROUP_THREADS * WARPGROUP_N);
    total.store(c, t % WARPGROUP_THREADS);
    // After the store, so that the usual result waits for no vote.
    let [w, x, y, z] = nan_if_failed;
    if sync_threads_or(w + x + y + z != 0.0) {
        multiply_plainly::<BM, BN, THREADS>(inputs, tiles(0), steps)
            .store(c, t % WARPGROUP_THREADS);
    }
}

/// The same share of the tile with no tensor cores, which gives infinities and NaNs where they belong.
/// It is seldom needed, so it waits for each step's tiles in turn.
#[inline(always)]
unsafe fn multiply_plainly<const BM: usize, const BN: usize, const THREADS: usize>(
    (mut a, mut b): (View<f32>, View<f32>),
    (a_tile, b_tile): (Padded<BM, BK, PADDING>, Padded<BK, BN, PADDING>),
    steps: u32,
) -> Accumulator<BM> {
    let t = thread::thread_idx_x() as usize;
    // A warpgroup's columns follow those of the one before it.
    let [row, col] = Accumulator::<BM>::first(t);
    let mut total = Accumulator::<BM>::ZERO;
    for _ in 0..steps {
        fetch::<BM, BK, THREADS>(a_tile, a);
        fetch::<BK, BN, THREADS>(b_tile, b);
        (a, b) = (a.from(0, BK), b.from(BK, 0));
        async_copy::commit();
        async_copy::wait::<0>();
        thread::sync_threads();
        for kk in 0..BK {
            let (of_a, of_b) = (a_tile.from(row, kk), b_tile.from(kk, col));
            let of_b: [f32; 2] = [of_b.at(0, 0).load(), of_b.at(0, 8).load()];
            kit::unrolled!(line in 0..BM / 4 => {
                // Values `e` and `e + 2` lie in one row.
                let e = line / 2 * 4 + line % 2;
                let of_a: f32 = of_a.at(Accumulator::<BM>::offset(e)[0], 0).load();
                total.0[e] += of_a * of_b[0];
                total.0[e + 2] += of_a * of_b[1];
            });
        }
        thread::sync_threads();
    }
    total
}

#[inline(always)]
fn part_of_a<const BM: usize>(shared: SharedAddress, part: usize) -> PartOfA<BM> {
    Swizzled(shared.plus(part * PartOfA::<BM>::BYTES))
}

#[inline(always)]
unsafe fn fetch<const BM: usize, const BN: usize, const THREADS: usize>(
    tile: Padded<BM, BN, PADDING>,
    matrix: View<f32>,
) {
    let t = thread::thread_idx_x() as usize;
    if matrix.stride % 4 == 0 {
        tile.fetch::<THREADS, 4>(matrix, t);
    } else {
        tile.fetch::<THREADS, 1>(matrix, t);
    }
}

#[inline(always)]
fn split(first: f32, second: f32) -> [u32; PARTS] {
    float_parts::split::<ThreeBf16>([first * power_of_two(LIFT), second * power_of_two(LIFT)])
}

/// Writes the parts of A's tile from column `half` on. A thread takes a chunk of a row at a time, and
/// its neighbours the rows below, which lie in other banks.
#[inline(always)]
unsafe fn split_a<const BM: usize, const THREADS: usize>(
    tile: Padded<BM, BK, PADDING>,
    (shared, half): (SharedAddress, usize),
) {
    let t = thread::thread_idx_x() as usize;
    let chunks = BM * BK / CHUNK_VALUES;
    if t >= chunks {
        return;
    }
    kit::unrolled!(pass in 0..(BM * BK / CHUNK_VALUES + THREADS - 1) / THREADS => {
        let (row, col) = (t % BM, (t / BM + pass * THREADS / BM) * CHUNK_VALUES);
        let (x, y) = (tile.at(row, col).load_vec4(), tile.at(row, col + 4).load_vec4());
        let pairs = [split(x[0], x[1]), split(x[2], x[3]), split(y[0], y[1]), split(y[2], y[3])];
        for part in 0..PARTS {
            let chunk = [pairs[0][part], pairs[1][part], pairs[2][part], pairs[3][part]];
            part_of_a::<BM>(shared, part).chunk(row, half + col).store_pairs(chunk);
        }
    });
}

/// Each warp takes 16 columns of B's tile.
#[inline(always)]
unsafe fn split_b<const BN: usize>(tile: Padded<BK, BN, PADDING>) -> PartsOfB {
    let t = thread::thread_idx_x() as usize;
    let own = tile.from(t % 4 * 2, t / 32 * 16 + t % 32 / 4);
    let mut parts = [[[0; 4]; PARTS]; BK / wgmma::K];
    kit::unrolled!(square in 0..BK / 4 => {
        let (kk, col) = (square / 2 * 8, square % 2 * 8);
        let pair = split(own.at(kk, col).load(), own.at(kk + 1, col).load());
        for part in 0..PARTS {
            parts[square / 4][part][square % 4] = pair[part];
        }
    });
    parts
}

/// Starts one step's products. They begin afresh and go from small to large, so that the tensor
/// cores' rounding toward zero hits a large sum only at the end.
#[inline(always)]
unsafe fn multiply<const BM: usize>(
    acc: &mut Accumulator<BM>,
    (shared, half): (SharedAddress, usize),
    of_b: PartsOfB,
) where
    Accumulator<BM>: Multiply,
{
    wgmma::begin();
    kit::unrolled!(term in 0..ThreeBf16::CROSS_TERMS.len() + 1 => {
        let [a, b] = *ThreeBf16::CROSS_TERMS.get(term).unwrap_or(&[0, 0]);
        for part_of_k in 0..BK / wgmma::K {
            let of_a = Descriptor::of_a(part_of_a::<BM>(shared, a), half + part_of_k * wgmma::K);
            acc.multiply_add_held(of_a, of_b[part_of_k][b], term > 0 || part_of_k > 0);
        }
    });
    wgmma::commit();
}

macro_rules! entries {
    ($($name:tt: $bm:tt x $bn:tt x $bk:tt, $stages:tt stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned false;)*) => {$(
        const _: () = assert!($bk == BK && $threads / WARPGROUP_THREADS == $bn / WARPGROUP_N);
        entry_named!(["fused_split_", $name], [$threads, $blocks_per_sm],
            (a: *const f32, b: *const f32, c: *mut f32, m: u32, k: u32, n: u32, slice_k: u32) {
                let tiling = Tiling { m: $bm, n: $bn, k: BK, threads: $threads, stages: $stages };
                let (shape, origin) = (GemmShape { m, k, n, slice_k }, rasterisation::tile_origin(tiling, m, n));
                gemm::<$bm, $bn, $threads, { $stages - 2 }>((a, b, c), shape, origin);
            }
        );
    )*};
}

fused_variants!(entries);

/// Does the work of `split` if no parts can hold its input, which is seldom. The host cannot know, and
/// launches it every time. So a block takes tile after tile, and there are few blocks to start for nothing.
///
/// # Safety
/// As for [`gemm`]. `range` is as `choose_scales` leaves it.
#[cuda_std::kernel]
pub unsafe fn split_fallback(
    a: *const f32,
    b: *const f32,
    range: *const OutOfRange,
    c: *mut f32,
    m: u32,
    k: u32,
    n: u32,
    slice_k: u32,
) {
    const TILE: Tiling = FALLBACK.tiling;
    dependent_launch::wait_for_prior_grid();
    if warp_max((*range).fits_nothing().into()) == 0 {
        return;
    }
    let (down, across) = (ceil_div(m, TILE.m), ceil_div(n, TILE.n));
    let mut number = thread::block_idx_x();
    while number < down * across {
        let [row, col] = rasterisation::place(number, down, across, RASTER_HEIGHT as u32);
        gemm::<{ TILE.m }, { TILE.n }, { TILE.threads }, { TILE.stages - 2 }>(
            (a, b, c),
            GemmShape { m, k, n, slice_k },
            [row * TILE.m, col * TILE.n],
        );
        number += thread::grid_dim_x();
    }
}
