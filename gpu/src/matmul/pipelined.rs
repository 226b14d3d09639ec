//! Rung 3: never wait for memory. The same outer products as `registers`, fed by a pipeline.
//!
//! ```text
//! global --cp.async--> shared, STAGES steps deep --16-byte loads--> registers, one r ahead
//! ```
//!
//! A multiprocessor issues one instruction at a time to each quarter of its cores, so anything
//! that is not a multiply-add is a multiply-add lost. Three things keep those few and out of the way:
//!
//! - Tiles are copied in the background, steps before they are needed, with one barrier a step.
//! - A's tile is stored column by column, so that a thread takes four values with one load.
//! - A warp's lanes form a 4 × 8 grid of such fours. They share most of what they load, and
//!   shared memory hands the same 16 bytes to several lanes at once.

use super::parts::schedule;
use crate::device::ampere::{async_copy, shared::SharedAddress};
use crate::device::Quad;
use crate::tilings::pipelined::{stage_floats, FLAT, LARGE, MEDIUM, PADDING, SMALL, STAGES};
use crate::tilings::Tiling;
use cuda_std::{kernel, shared::dynamic_shared_mem, thread};

/// Rows and columns from one of a thread's fours to its next.
const ROW_GAP: usize = 16;
const COL_GAP: usize = 32;

/// Each thread sums `M` × `N` elements. B and C are moved `BYTES` at a time: 16 if `cols` is a
/// multiple of 4, and otherwise 4.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` holds one for each slice. The grid is tiles by
/// slices, and blocks have the threads and the shared memory that `tiling` states.
#[inline(always)]
unsafe fn product<const M: usize, const N: usize, const BYTES: usize>(
    tiling: Tiling,
    (a, b, c): (*const f32, *const f32, *mut f32),
    [rows, inner, cols]: [u32; 3],
) {
    let [top, left] = schedule::corner(tiling, rows, cols);
    let slice = schedule::slice(tiling, inner);
    let (rows, inner, cols) = (rows as usize, inner as usize, cols as usize);
    let t = thread::thread_idx_x() as usize;
    let shared = SharedAddress::of(dynamic_shared_mem::<f32>());
    let column_floats = tiling.rows + PADDING;
    let b_start = column_floats * tiling.depth;
    // A stage is known by where it starts.
    let stage_bytes = stage_floats(tiling) as u32 * 4;
    let last_stage = (STAGES as u32 - 1) * stage_bytes;
    let next = |stage: u32| if stage == last_stage { 0 } else { stage + stage_bytes };

    // Copying. In A, 8 threads take 8 neighbours in a row. In B, as many as fit across the tile.
    let b_across = tiling.threads.min(tiling.cols * 4 / BYTES);
    let (a_row, a_r) = (t / 8, t % 8);
    let (b_r, b_col) = (t / b_across, t % b_across * (BYTES / 4));
    let mut a_from = a.wrapping_add((top + a_row) * inner + slice.start as usize + a_r);
    let mut b_from = b.wrapping_add((slice.start as usize + b_r) * cols + left + b_col);
    let mut r_left = (slice.end - slice.start) as i32;
    let a_to = shared.plus((a_r * column_floats + a_row) * 4);
    let b_to = shared.plus((b_start + b_r * tiling.cols + b_col) * 4);
    let (rows_left, cols_left) = ((rows - top) as i32, (cols - left) as i32);
    macro_rules! copy_next_step {
        ($stage:expr) => {{
            let (a_to, b_to) = (a_to.plus($stage as usize), b_to.plus($stage as usize));
            for down in 0..tiling.rows * 8 / tiling.threads {
                for along in 0..tiling.depth / 8 {
                    let (i, r) = (down * tiling.threads / 8, along * 8);
                    let inside = ((a_row + i) as i32) < rows_left && ((a_r + r) as i32) < r_left;
                    let to = a_to.plus((r * column_floats + i) * 4);
                    async_copy::start::<4>(to, a_from.wrapping_add(i * inner + r).cast(), inside);
                }
            }
            for down in 0..tiling.depth * b_across / tiling.threads {
                for along in 0..tiling.cols * 4 / BYTES / b_across {
                    let (r, j) = (down * tiling.threads / b_across, along * b_across * BYTES / 4);
                    let inside = ((b_r + r) as i32) < r_left && ((b_col + j) as i32) < cols_left;
                    let to = b_to.plus((r * tiling.cols + j) * 4);
                    async_copy::start::<BYTES>(
                        to,
                        b_from.wrapping_add(r * cols + j).cast(),
                        inside,
                    );
                }
            }
            async_copy::commit();
            a_from = a_from.wrapping_add(tiling.depth);
            b_from = b_from.wrapping_add(tiling.depth * cols);
            r_left -= tiling.depth as i32;
        }};
    }

    // Multiplying. Lanes pair up as they do because that takes the fewest passes of shared memory.
    let (warp, lane) = (t / 32, t % 32);
    let warps_across = tiling.cols / (8 * N);
    let y = warp / warps_across * 4 * M + (lane / 16 * 2 + lane % 2) * 4;
    let x = warp % warps_across * 8 * N + lane / 2 % 8 * 4;
    let (own_column, own_row) = (shared.plus(y * 4), shared.plus((b_start + x) * 4));
    let load = |stage: u32, r: usize| {
        let column = own_column.plus(stage as usize).plus(r * column_floats * 4);
        let row = own_row.plus(stage as usize).plus(r * tiling.cols * 4);
        let row = load_fours::<N>(row, COL_GAP);
        (load_fours::<M>(column, ROW_GAP), row)
    };

    for stage in 0..STAGES as u32 - 1 {
        copy_next_step!(stage * stage_bytes);
    }
    async_copy::wait::<{ STAGES - 2 }>();
    thread::sync_threads();
    let (mut reading, mut writing) = (0, last_stage);
    let mut loaded = load(reading, 0);
    let mut sums = [[0.0f32; N]; M];
    for _ in 0..schedule::pieces(slice.end - slice.start, tiling.depth) {
        copy_next_step!(writing);
        crate::unrolled!(r in 0..tiling.depth => {
            let (column, row) = loaded;
            if r + 1 == tiling.depth {
                // The next step has arrived, and everybody has loaded all that they need of this one.
                async_copy::wait::<{ STAGES - 2 }>();
                thread::sync_threads();
                (reading, writing) = (next(reading), reading);
            }
            loaded = load(reading, (r + 1) % tiling.depth);
            add_outer_product(&mut sums, column, row);
        });
    }
    async_copy::wait::<0>();

    let c = c.add(thread::block_idx_y() as usize * rows * cols);
    crate::unrolled!(i in 0..M => {
        let row = top + y + i / 4 * ROW_GAP + i % 4;
        for four in 0..N / 4 {
            let (col, j) = (left + x + four * COL_GAP, four * 4);
            let values = [sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]];
            if BYTES == 16 && row < rows && col < cols {
                // A 16-byte store needs four neighbouring registers. Adding zero makes those a copy,
                // and leaves ptxas free to keep each sum in the register bank that suits the loop.
                *c.add(row * cols + col).cast() =
                    Quad([values[0] + 0.0, values[1] + 0.0, values[2] + 0.0, values[3] + 0.0]);
            }
            for k in 0..4 {
                if BYTES == 4 && row < rows && col + k < cols {
                    *c.add(row * cols + col + k) = values[k];
                }
            }
        }
    });
}

#[inline(always)]
unsafe fn load_fours<const COUNT: usize>(first: SharedAddress, gap: usize) -> [f32; COUNT] {
    let mut values = [0.0; COUNT];
    for four in 0..COUNT / 4 {
        let loaded = first.plus(four * gap * 4).load_four();
        for k in 0..4 {
            values[four * 4 + k] = loaded[k];
        }
    }
    values
}

/// Goes down and up the columns, so that each multiply-add shares an input with the last.
/// The register file cannot deliver three new values at every cycle.
#[inline(always)]
fn add_outer_product<const M: usize, const N: usize>(
    sums: &mut [[f32; N]; M],
    column: [f32; M],
    row: [f32; N],
) {
    crate::unrolled!(j in 0..N => {
        for down in 0..M {
            let i = if j % 2 == 0 { down } else { M - 1 - down };
            sums[i][j] += column[i] * row[j];
        }
    });
}

macro_rules! entries {
    ($($name:ident: $tiling:ident, $m:tt x $n:tt, $bytes:tt bytes, $threads:tt threads, $blocks:tt at once;)*) => {$(
        const _: () = assert!($tiling.threads == $threads && $tiling.rows * $tiling.cols == $threads * $m * $n);

        /// # Safety
        /// As for `product`.
        #[kernel]
        #[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds($threads, $blocks)))]
        pub unsafe fn $name(a: *const f32, b: *const f32, c: *mut f32, rows: u32, inner: u32, cols: u32) {
            product::<$m, $n, $bytes>($tiling, (a, b, c), [rows, inner, cols]);
        }
    )*};
}

entries! {
    pipelined_large: LARGE, 8 x 16, 16 bytes, 256 threads, 1 at once;
    pipelined_medium: MEDIUM, 8 x 8, 16 bytes, 256 threads, 2 at once;
    pipelined_small: SMALL, 4 x 4, 16 bytes, 128 threads, 4 at once;
    pipelined_flat: FLAT, 4 x 4, 16 bytes, 128 threads, 4 at once;
    pipelined_medium_unaligned: MEDIUM, 8 x 8, 4 bytes, 256 threads, 1 at once;
    pipelined_small_unaligned: SMALL, 4 x 4, 4 bytes, 128 threads, 4 at once;
}
