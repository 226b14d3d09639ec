//! Rung 6: `warp_tiles`, with every load made further ahead of its use.
//!
//! ```text
//! global --cp.async--> shared, two steps ahead --16-byte loads--> registers, one r ahead
//! ```
//!
//! A warp then hardly ever waits, so a multiprocessor needs only a few of them, and each thread can
//! have registers for more sums. The tile's sizes are generic, and `tilings.rs` lists those in use.

use super::parts::outer_product::add_outer_product;
use super::parts::schedule;
use super::parts::slices::Sides;
use super::vector_loads::load_fours;
use super::warp_tiles::{first_sum, COL_GAP, ROW_GAP};
use crate::tilings::pipelined::PADDING;
use crate::tilings::Tiling;
use cuda_std::thread;
use kit::raw::ampere::{async_copy, Outgoing, Padded, SharedAddress};
use kit::raw::{Quad, View};

const STAGES: usize = 3;

/// One step's tiles, known by how far they lie from the first step's. Both have a row for each r.
#[derive(Clone, Copy)]
struct Stage<const ROWS: usize, const COLS: usize, const DEPTH: usize>(u32);

impl<const ROWS: usize, const COLS: usize, const DEPTH: usize> Stage<ROWS, COLS, DEPTH> {
    const A_BYTES: usize = Padded::<DEPTH, ROWS, PADDING>::BYTES;
    const BYTES: u32 = (Self::A_BYTES + Padded::<DEPTH, COLS, 0>::BYTES) as u32;
    const LAST: Self = Self((STAGES as u32 - 1) * Self::BYTES);

    #[inline(always)]
    fn next(self) -> Self {
        Self(if self.0 == Self::LAST.0 { 0 } else { self.0 + Self::BYTES })
    }

    #[inline(always)]
    fn tiles(self) -> (Padded<DEPTH, ROWS, PADDING>, Padded<DEPTH, COLS, 0>) {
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
        (*a, *b) = (a.from(0, DEPTH), b.from(DEPTH, 0));
    }

    /// What the thread whose first sum is at `[y, x]` needs of A's column `r` and of B's row `r`.
    #[inline(always)]
    unsafe fn load<const M: usize, const N: usize>(
        self,
        r: usize,
        [y, x]: [usize; 2],
    ) -> ([f32; M], [f32; N]) {
        let (a_tile, b_tile) = self.tiles();
        let row = load_fours(b_tile.from(0, x).at(r, 0), COL_GAP);
        (load_fours(a_tile.from(0, y).at(r, 0), ROW_GAP), row)
    }
}

/// Each thread sums `M` × `N` elements. B and C are moved `WIDTH` floats at a time: 4 if `cols` is a
/// multiple of that, and otherwise 1.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` holds one for each slice. The grid's x counts
/// tiles, and blocks have the threads and the shared memory that the variant states.
#[inline(always)]
unsafe fn product<
    const ROWS: usize,
    const COLS: usize,
    const DEPTH: usize,
    const THREADS: usize,
    const M: usize,
    const N: usize,
    const WIDTH: usize,
>(
    (a, b, c): (*const f32, *const f32, *mut f32),
    sides: Sides,
) {
    let tiling = Tiling { rows: ROWS, cols: COLS, depth: DEPTH, threads: THREADS, stages: STAGES };
    let [top, left] = schedule::corner(tiling, sides.rows, sides.cols);
    let (mut a, mut b) = (sides.of_a(a, sides.inner, top), sides.of_b(b, sides.cols, left));
    let own = first_sum(COLS, M, N);

    let (mut reading, mut writing) = (Stage::<ROWS, COLS, DEPTH>(0), Stage(0));
    for _ in 0..STAGES - 1 {
        writing.fetch::<THREADS, WIDTH>(&mut a, &mut b);
        writing = writing.next();
    }
    wait_for_next_step();
    let mut loaded = reading.load(0, own);
    let mut sums = [[0.0f32; N]; M];
    for _ in 0..schedule::pieces(sides.length(), DEPTH) {
        writing.fetch::<THREADS, WIDTH>(&mut a, &mut b);
        kit::unrolled!(r in 0..DEPTH => {
            let (column, row) = loaded;
            if r + 1 == DEPTH {
                wait_for_next_step();
                (reading, writing) = (reading.next(), reading);
            }
            loaded = reading.load((r + 1) % DEPTH, own);
            add_outer_product(&mut sums, column, row);
        });
    }
    async_copy::wait::<0>();
    if WIDTH == 4 {
        store_fours(&sums, sides.of_c(c).from(top + own[0], left + own[1]));
    } else {
        let matrix = sides.of_c(c).from(top, left);
        let tile = Outgoing::<f32, ROWS, COLS> { start: SharedAddress::dynamic(), matrix };
        thread::sync_threads();
        kit::unrolled!(i in 0..M => {
            for j in 0..N {
                tile.set(own, [i / 4 * ROW_GAP + i % 4, j / 4 * COL_GAP + j % 4], sums[i][j]);
            }
        });
        thread::sync_threads();
        tile.send::<THREADS>(thread::thread_idx_x() as usize);
    }
}

/// After this the next step has arrived, and everybody has loaded all that they need of this one.
#[inline(always)]
fn wait_for_next_step() {
    async_copy::wait::<{ STAGES - 2 }>();
    thread::sync_threads();
}

#[inline(always)]
unsafe fn store_fours<const M: usize, const N: usize>(sums: &[[f32; N]; M], c: View<f32>) {
    kit::unrolled!(i in 0..M => {
        let row = i / 4 * ROW_GAP + i % 4;
        for four in 0..N / 4 {
            let (col, j) = (four * COL_GAP, four * 4);
            let values = [sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]];
            if c.has(row, col) {
                // A 16-byte store needs four neighbouring registers. Adding zero makes those a copy,
                // and leaves ptxas free to keep each sum in the register bank that suits the loop.
                *c.at(row, col).cast() =
                    Quad([values[0] + 0.0, values[1] + 0.0, values[2] + 0.0, values[3] + 0.0]);
            }
        }
    });
}

macro_rules! entries {
    ($($name:tt: $rows:tt x $cols:tt x $depth:tt, $stages:tt stages, $threads:tt threads,
        $at_once:tt at once, aligned $aligned:tt, $m:tt, $n:tt;)*) => {$(
        const _: () = assert!($stages == STAGES && $rows * $cols == $threads * $m * $n);
        entry_named!(["pipelined_", $name], [$threads, $at_once],
            (a: *const f32, b: *const f32, c: *mut f32, rows: u32, inner: u32, cols: u32, slice: u32) {
                const WIDTH: usize = if $aligned { 4 } else { 1 };
                let sides = Sides { rows, inner, cols, slice };
                product::<$rows, $cols, $depth, $threads, $m, $n, WIDTH>((a, b, c), sides);
            }
        );
    )*};
}

pipelined_variants!(entries);
