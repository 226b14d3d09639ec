//! For products that have no use for tiles: a matrix and a vector, or nearly, and very small ones.
//!
//! ```text
//!               r  0 1 2 3 4 5 6 7 8 9
//! thread's y       0 1 2 3 0 1 2 3 0 1      four threads share one element of C
//! ```
//!
//! Each value is used only once or a few times, so shared memory would gain nothing, and the time
//! is that of reading. `naive` has too few threads for that, and each waits for one load at a time.
//! Here threads share out the inner size as well as C, and each starts many loads before it uses any.

use super::parts::dots;
use super::parts::slices::Sides;
use cuda_std::thread;
use kit::raw::{dynamic_shared, Bf16, Stored, F16};

/// Each thread has a share of `ROWS` × `COLS` = `COUNT` sums, and loads `AHEAD` values of r at once.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` is as [`Sides::put`] needs it. Blocks are as
/// [`dots::add_up`] needs them. The grid's x goes down C, and its y across.
#[inline(always)]
unsafe fn product<
    T: Stored,
    const ROWS: usize,
    const COLS: usize,
    const COUNT: usize,
    const AHEAD: usize,
>(
    (a, b, c): (*const T, *const T, *mut T),
    sides: Sides,
) {
    let (across, along) = (thread::block_dim_x() as usize, thread::block_dim_y() as usize);
    let (down, first_r) = (thread::block_dim_z() as usize, thread::thread_idx_y() as usize);
    let top = thread::block_idx_x() as usize * down * ROWS + thread::thread_idx_z() as usize;
    let left = thread::block_idx_y() as usize * across * COLS + thread::thread_idx_x() as usize;
    let mut a = sides.of_a(a, sides.inner, top).from(0, first_r);
    let mut b = sides.of_b(b, sides.cols, left).from(first_r, 0);

    let mut sums = [0.0; COUNT];
    while a.cols > 0 {
        let (mut columns, mut rows) =
            ([[T::from_bits(0); ROWS]; AHEAD], [[T::from_bits(0); COLS]; AHEAD]);
        kit::unrolled!(r in 0..AHEAD => {
            for i in 0..ROWS {
                columns[r][i] = a.get_once(i * down, 0);
            }
            for j in 0..COLS {
                rows[r][j] = b.get_once(0, j * across);
            }
            (a, b) = (a.from(0, along), b.from(along, 0));
        });
        kit::unrolled!(r in 0..AHEAD => {
            for k in 0..COUNT {
                sums[k] += columns[r][k / COLS].to_f32() * rows[r][k % COLS].to_f32();
            }
        });
    }
    dots::add_up(sums, dynamic_shared(), |k, total| {
        sides.put(c, top + k / COLS * down, left + k % COLS * across, total);
    });
}

macro_rules! entries {
    ($($name:tt: $rows:tt x $cols:tt x $ahead:tt, 1 stages, $threads:tt threads,
        $at_once:tt at once, aligned false;)*) => {$(
        entries!(@for [$name, "_f32"], [$threads, $at_once], f32, $rows, $cols, $ahead);
        entries!(@for [$name, "_bf16"], [$threads, $at_once], Bf16, $rows, $cols, $ahead);
        entries!(@for [$name, "_f16"], [$threads, $at_once], F16, $rows, $cols, $ahead);
    )*};
    (@for [$($name:tt),*], $bounds:tt, $type:ty, $rows:tt, $cols:tt, $ahead:tt) => {
        entry_named!(["thin_", $($name),*], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type,
                rows: u32, inner: u32, cols: u32, slice: u32) {
                let sides = Sides { rows, inner, cols, slice };
                product::<$type, $rows, $cols, { $rows * $cols }, $ahead>((a, b, c), sides);
            }
        );
    };
}

thin_variants!(entries);
