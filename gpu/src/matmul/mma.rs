//! Rung 4: tensor cores. One instruction has a warp multiply 16 × 16 of A by 16 × 8 of B.
//!
//! ```text
//!               B pieces, 16 × 8
//!                 b b b b b b b b
//! A pieces,   a   + + + + + + + +
//! 16 × 16     a   + + + + + + + +      one warp's sums: again an outer product, now of pieces
//!             a   + + + + + + + +
//!             a   + + + + + + + +
//! ```
//!
//! The inputs are bf16 and the sums f32. The pipeline is that of `pipelined`, but tiles are
//! swizzled instead of padded, and `ldmatrix` deals each piece out to the lanes.

use super::parts::schedule;
use crate::device::ampere::{async_copy, mma, shared::SharedAddress};
use crate::device::{Bf16, Stored};
use crate::tilings::mma::{LARGE, SMALL, STAGES};
use crate::tilings::{Tiling, ROW_VALUES};
use cuda_std::{kernel, thread};

/// The four warps form a square, and each sums `PIECES` × `PIECES` pieces of 16 × 16.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, with each row padded by zeros to a multiple of 8
/// values, and `c` holds one, unpadded, for each slice. The grid is tiles by slices, and blocks have
/// the threads and the shared memory that `tiling` states.
#[inline(always)]
unsafe fn product<T: Stored, const PIECES: usize>(
    tiling: Tiling,
    (a, b, c): (*const Bf16, *const Bf16, *mut T),
    [rows, inner, cols]: [u32; 3],
) {
    let [top, left] = schedule::corner(tiling, rows, cols);
    let slice = schedule::slice(tiling, inner);
    let [a_stride, b_stride] = [inner, cols].map(|length| schedule::pieces(length, 8) as usize * 8);
    let (rows, cols, r_end) = (rows as usize, cols as usize, slice.end as usize);
    let t = thread::thread_idx_x() as usize;

    // A stage is A's tile, and then B's as boxes of 64 columns.
    let shared = SharedAddress::first_tile();
    let a_tile =
        |step: u32| shared.plus((step % STAGES as u32) as usize * tiling.stage_elements() * 2);
    let b_box = |step: u32, col: usize| {
        a_tile(step).plus((tiling.rows + col / ROW_VALUES * ROW_VALUES) * tiling.depth * 2)
    };
    // 8 threads copy a row of 128 bytes, so a pass of the block covers 16 rows.
    let (copy_row, copy_col) = (t / 8, t % 8 * 8);
    macro_rules! copy {
        ($step:expr) => {{
            let first_r = slice.start as usize + $step as usize * tiling.depth;
            for pass in 0..tiling.rows / 16 {
                let (i, r) = (top + pass * 16 + copy_row, first_r + copy_col);
                let to = a_tile($step).swizzled(copy_row, copy_col).plus(pass * 16 * 128);
                async_copy::start::<16>(
                    to,
                    a.wrapping_add(i * a_stride + r).cast(),
                    i < rows && r < r_end,
                );
            }
            for across in 0..tiling.cols / ROW_VALUES {
                for pass in 0..tiling.depth / 16 {
                    let (r, j) =
                        (first_r + pass * 16 + copy_row, left + across * ROW_VALUES + copy_col);
                    let to = b_box($step, across * ROW_VALUES)
                        .swizzled(copy_row, copy_col)
                        .plus(pass * 16 * 128);
                    async_copy::start::<16>(
                        to,
                        b.wrapping_add(r * b_stride + j).cast(),
                        r < r_end && j < cols,
                    );
                }
            }
            async_copy::commit();
        }};
    }

    let (warp, lane) = (t / 32, t % 32);
    let (y, x) = (warp / 2 * PIECES * 16, warp % 2 * PIECES * 16);
    let (lane_row, lane_col) = (lane % 16, lane / 16 * 8);
    let mut sums = [[[[0.0f32; 4]; 2]; PIECES]; PIECES];
    for step in 0..STAGES as u32 - 1 {
        copy!(step);
    }
    for step in 0..schedule::pieces(slice.end - slice.start, tiling.depth) {
        // This step has arrived, and everybody has finished with the last, whose stage is refilled.
        async_copy::wait::<{ STAGES - 2 }>();
        thread::sync_threads();
        copy!(step + STAGES as u32 - 1);
        crate::unrolled!(sixteen in 0..tiling.depth / 16 => {
            let r = sixteen * 16;
            let (mut column, mut row) = ([[0; 4]; PIECES], [[[0; 2]; 2]; PIECES]);
            for k in 0..PIECES {
                let (i, j) = (y + k * 16, x + k * 16);
                column[k] = mma::load_a(a_tile(step).swizzled(lane_row, r + lane_col).plus(i * 128));
                row[k] = mma::load_b(b_box(step, j).swizzled(lane_row, j % ROW_VALUES + lane_col).plus(r * 128));
            }
            for piece in 0..PIECES * PIECES {
                let (i, j) = (piece / PIECES, piece % PIECES);
                mma::multiply_add(&mut sums[i][j][0], column[i], row[j][0]);
                mma::multiply_add(&mut sums[i][j][1], column[i], row[j][1]);
            }
        });
    }
    async_copy::wait::<0>();

    let c = c.add(thread::block_idx_y() as usize * rows * cols);
    crate::unrolled!(i in 0..PIECES => {
        for j in 0..2 * PIECES {
            for k in 0..4 {
                let row = top + y + i * 16 + k / 2 * 8 + lane / 4;
                let col = left + x + j * 8 + lane % 4 * 2 + k % 2;
                if row < rows && col < cols {
                    *c.add(row * cols + col) = T::from_f32(sums[i][j / 2][j % 2][k]);
                }
            }
        }
    });
}

macro_rules! entries {
    ($($name:ident: $tiling:ident, $out:ty;)*) => {$(
        /// # Safety
        /// As for `product`.
        #[kernel]
        #[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(128, 2)))]
        pub unsafe fn $name(a: *const Bf16, b: *const Bf16, c: *mut $out, rows: u32, inner: u32, cols: u32) {
            product::<$out, { $tiling.rows / 32 }>($tiling, (a, b, c), [rows, inner, cols]);
        }
    )*};
}

entries! {
    mma_large: LARGE, Bf16;
    mma_small: SMALL, Bf16;
    mma_small_sliced: SMALL, f32;
}
