//! Rung 10: split on the way. The three bf16 parts of `split`, made inside the product.
//!
//! ```text
//!                               .--split--> A's parts, in shared memory --.
//! global --cp.async--> f32 tiles                                           wgmma
//!                               '--split--> B's parts, in registers ------'
//! ```
//!
//! `split` passes over both inputs twice before it multiplies, which a small or thin product does
//! not repay. This is one launch that reads them once, and splits each step while the tensor cores
//! multiply the last. It cannot know any line's range beforehand, so f16 parts are out, and it takes
//! six products where `split` mostly takes three.
//!
//! Every value is scaled up alike, so that no part is subnormal. A value that is too large for that,
//! or is not finite, makes a sum that is not finite. The kernel then says that it has failed.

use super::parts::float_parts::{self, power_of_two, Parts, ThreeBf16, LIFT};
use super::parts::schedule;
use super::parts::slices::Sides;
use crate::tilings::fused::PADDING;
use crate::tilings::Tiling;
use cuda_std::thread;
use kit::raw::ampere::{async_copy, warp_max, Padded, SharedAddress, Swizzled};
use kit::raw::hopper::wgmma::{self, Descriptor, Multiply, Sums};
use kit::raw::hopper::{launch, tma};
use kit::raw::layout::{CHUNK_VALUES, GROUP_COLS, GROUP_THREADS};
use kit::raw::View;

const DEPTH: usize = 32;
const PARTS: usize = ThreeBf16::COUNT;

/// Each part of A has a tile two steps wide: one half is written while the other is multiplied.
type PartOfA<const ROWS: usize> = Swizzled<ROWS, { 2 * DEPTH }>;
/// A thread's share of one step of B: for each instruction's values of r, a piece of each part.
type PartsOfB = [[[u32; 4]; PARTS]; DEPTH / wgmma::DEPTH];

/// Writes a word of `failed` for each warp. `PENDING` is two fewer than the stages.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` holds one for each slice. The grid is as
/// [`schedule::corner`] says, and blocks have the threads and the shared memory that the variant states.
#[inline(always)]
unsafe fn product<
    const ROWS: usize,
    const COLS: usize,
    const THREADS: usize,
    const PENDING: usize,
>(
    (a, b, c): (*const f32, *const f32, *mut f32),
    failed: *mut u32,
    sides: Sides,
) where
    Sums<ROWS>: Multiply,
{
    let stages = PENDING + 2;
    let tiling = Tiling { rows: ROWS, cols: COLS, depth: DEPTH, threads: THREADS, stages };
    let [top, left] = schedule::corner(tiling, sides.rows, sides.cols);
    let (mut a, mut b) = (sides.of_a(a, sides.inner, top), sides.of_b(b, sides.cols, left));
    let shared = SharedAddress::first_tile();
    let tiles = |step: u32| {
        let (a_bytes, b_bytes) =
            (Padded::<ROWS, DEPTH, PADDING>::BYTES, Padded::<DEPTH, COLS, PADDING>::BYTES);
        let start = part_of_a::<ROWS>(shared, PARTS)
            .0
            .plus((step % stages as u32) as usize * (a_bytes + b_bytes));
        (Padded::<ROWS, DEPTH, PADDING>(start), Padded::<DEPTH, COLS, PADDING>(start.plus(a_bytes)))
    };
    launch::take_turn();

    // A step is fetched, `lead` turns later it is split, and in the turn after that it is multiplied.
    let (steps, lead) = (schedule::pieces(sides.length(), DEPTH), stages as u32 - 1);
    let (mut total, mut sums) = (Sums::<ROWS>::ZERO, Sums::<ROWS>::ZERO);
    let mut of_b = [[[0; 4]; PARTS]; DEPTH / wgmma::DEPTH];
    for turn in 0..steps + lead + 1 {
        let half = (turn % 2) as usize * DEPTH;
        if turn > lead {
            multiply(&mut sums, (shared, DEPTH - half), of_b);
        }
        if turn < steps {
            let (a_tile, b_tile) = tiles(turn);
            fetch::<ROWS, DEPTH, THREADS>(a_tile, a);
            fetch::<DEPTH, COLS, THREADS>(b_tile, b);
            (a, b) = (a.from(0, DEPTH), b.from(DEPTH, 0));
        }
        async_copy::commit();
        let mut next_of_b = [[[0; 4]; PARTS]; DEPTH / wgmma::DEPTH];
        if turn.wrapping_sub(lead) < steps {
            let (a_tile, b_tile) = tiles(turn - lead);
            next_of_b = split_b(b_tile);
            split_a::<ROWS, THREADS>(a_tile, (shared, half));
            tma::publish_writes();
        }
        sums.wait::<0>();
        total.add(&sums, 1.0);
        for piece in 0..DEPTH / wgmma::DEPTH {
            for part in 0..PARTS {
                of_b[piece][part] = wgmma::moved(next_of_b[piece][part]);
            }
        }
        async_copy::wait::<PENDING>();
        thread::sync_threads();
    }

    let t = thread::thread_idx_x() as usize;
    // Zero times anything finite is zero, and times anything else is NaN.
    let mut doubts = [0.0; 4];
    for k in 0..Sums::<ROWS>::VALUES {
        doubts[k % 4] += total.0[k] * 0.0;
        total.0[k] *= power_of_two(-2 * LIFT);
    }
    total.store(sides.of_c(c).from(top, left + t / GROUP_THREADS * GROUP_COLS), t % GROUP_THREADS);
    let any_failed = warp_max(u32::from(doubts[0] + doubts[1] + doubts[2] + doubts[3] != 0.0));
    if t % 32 == 0 {
        let block = (thread::block_idx_z() * thread::grid_dim_y() + thread::block_idx_y())
            * thread::grid_dim_x()
            + thread::block_idx_x();
        *failed.add(block as usize * THREADS / 32 + t / 32) = any_failed;
    }
}

#[inline(always)]
fn part_of_a<const ROWS: usize>(shared: SharedAddress, part: usize) -> PartOfA<ROWS> {
    Swizzled(shared.plus(part * PartOfA::<ROWS>::BYTES))
}

#[inline(always)]
unsafe fn fetch<const ROWS: usize, const COLS: usize, const THREADS: usize>(
    tile: Padded<ROWS, COLS, PADDING>,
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
unsafe fn split_a<const ROWS: usize, const THREADS: usize>(
    tile: Padded<ROWS, DEPTH, PADDING>,
    (shared, half): (SharedAddress, usize),
) {
    let t = thread::thread_idx_x() as usize;
    let chunks = ROWS * DEPTH / CHUNK_VALUES;
    if t >= chunks {
        return;
    }
    kit::unrolled!(pass in 0..(ROWS * DEPTH / CHUNK_VALUES + THREADS - 1) / THREADS => {
        let (row, col) = (t % ROWS, (t / ROWS + pass * THREADS / ROWS) * CHUNK_VALUES);
        let (x, y) = (tile.at(row, col).load_four(), tile.at(row, col + 4).load_four());
        let pairs = [split(x[0], x[1]), split(x[2], x[3]), split(y[0], y[1]), split(y[2], y[3])];
        for part in 0..PARTS {
            let chunk = [pairs[0][part], pairs[1][part], pairs[2][part], pairs[3][part]];
            part_of_a::<ROWS>(shared, part).chunk(row, half + col).store_pairs(chunk);
        }
    });
}

/// Each warp takes 16 columns of B's tile.
#[inline(always)]
unsafe fn split_b<const COLS: usize>(tile: Padded<DEPTH, COLS, PADDING>) -> PartsOfB {
    let t = thread::thread_idx_x() as usize;
    let own = tile.from(t % 4 * 2, t / 32 * 16 + t % 32 / 4);
    let mut parts = [[[0; 4]; PARTS]; DEPTH / wgmma::DEPTH];
    kit::unrolled!(square in 0..DEPTH / 4 => {
        let (r, col) = (square / 2 * 8, square % 2 * 8);
        let pair = split(own.at(r, col).load(), own.at(r + 1, col).load());
        for part in 0..PARTS {
            parts[square / 4][part][square % 4] = pair[part];
        }
    });
    parts
}

/// Starts one step's products. They begin afresh and go from small to large, so that the tensor
/// cores' rounding toward zero hits a large sum only at the end.
#[inline(always)]
unsafe fn multiply<const ROWS: usize>(
    sums: &mut Sums<ROWS>,
    (shared, half): (SharedAddress, usize),
    of_b: PartsOfB,
) where
    Sums<ROWS>: Multiply,
{
    wgmma::begin();
    kit::unrolled!(term in 0..ThreeBf16::CROSS_TERMS.len() + 1 => {
        let [a, b] = *ThreeBf16::CROSS_TERMS.get(term).unwrap_or(&[0, 0]);
        for piece in 0..DEPTH / wgmma::DEPTH {
            let of_a = Descriptor::of_a(part_of_a::<ROWS>(shared, a), half + piece * wgmma::DEPTH);
            sums.multiply_add_held(of_a, of_b[piece][b], term > 0 || piece > 0);
        }
    });
    wgmma::commit();
}

macro_rules! entries {
    ($($name:tt: $rows:tt x $cols:tt x $depth:tt, $stages:tt stages, $threads:tt threads,
        $at_once:tt at once, aligned false;)*) => {$(
        const _: () = assert!($depth == DEPTH && $threads / GROUP_THREADS == $cols / GROUP_COLS);
        entry_named!(["fused_split_", $name], [$threads, $at_once],
            (a: *const f32, b: *const f32, failed: *mut u32, c: *mut f32,
                rows: u32, inner: u32, cols: u32, slice: u32) {
                let sides = Sides { rows, inner, cols, slice };
                product::<$rows, $cols, $threads, { $stages - 2 }>((a, b, c), failed, sides);
            }
        );
    )*};
}

fused_variants!(entries);
