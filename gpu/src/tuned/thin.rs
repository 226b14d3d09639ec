//! For a GEMV (a matrix times a vector) or nearly, and for very small GEMMs. Those have no use for tiles.
//!
//! ```text
//!               kk 0 1 2 3 4 5 6 7 8 9
//! thread's y       0 1 2 3 0 1 2 3 0 1      four threads share one element of C
//! ```
//!
//! Each value is used only once or a few times, so shared memory would gain nothing, and the time
//! is that of reading. `naive` has too few threads for that, and each waits for one load at a time.
//! Here threads share out K as well as C, and each starts many loads before it uses any.

use super::parts::block_reduce;
use super::parts::split_k::GemmShape;
use cuda_std::thread;
use kit::raw::{dynamic_shared, Bf16, Stored, F16};

/// Each thread has `TM` × `TN` = `COUNT` partial sums, and loads for `AHEAD` indices of K at once.
///
/// # Safety
/// `a` and `b` hold matrices of these sizes, and `c` is as [`GemmShape::put`] needs it. Blocks are as
/// [`block_reduce::reduce_over_y`] needs them. The grid's x goes down C, and its y across.
#[inline(always)]
unsafe fn gemm<
    T: Stored,
    const TM: usize,
    const TN: usize,
    const COUNT: usize,
    const AHEAD: usize,
>(
    (a, b, c): (*const T, *const T, *mut T),
    shape: GemmShape,
) {
    let (across, along) = (thread::block_dim_x() as usize, thread::block_dim_y() as usize);
    let (down, first_kk) = (thread::block_dim_z() as usize, thread::thread_idx_y() as usize);
    let top = thread::block_idx_x() as usize * down * TM + thread::thread_idx_z() as usize;
    let left = thread::block_idx_y() as usize * across * TN + thread::thread_idx_x() as usize;
    let mut a = shape.of_a(a, shape.k, top).from(0, first_kk);
    let mut b = shape.of_b(b, shape.n, left).from(first_kk, 0);

    let mut acc = [0.0; COUNT];
    while a.cols > 0 {
        let (mut of_a, mut of_b) = ([[T::from_bits(0); TM]; AHEAD], [[T::from_bits(0); TN]; AHEAD]);
        kit::unrolled!(kk in 0..AHEAD => {
            for i in 0..TM {
                of_a[kk][i] = a.get_once(i * down, 0);
            }
            for j in 0..TN {
                of_b[kk][j] = b.get_once(0, j * across);
            }
            (a, b) = (a.from(0, along), b.from(along, 0));
        });
        kit::unrolled!(kk in 0..AHEAD => {
            for e in 0..COUNT {
                acc[e] += of_a[kk][e / TN].to_f32() * of_b[kk][e % TN].to_f32();
            }
        });
    }
    block_reduce::reduce_over_y(acc, dynamic_shared(), |e, total| {
        shape.put(c, top + e / TN * down, left + e % TN * across, total);
    });
}

macro_rules! entries {
    ($($name:tt: $tm:tt x $tn:tt x $ahead:tt, 1 stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned false;)*) => {$(
        entries!(@for [$name, "_f32"], [$threads, $blocks_per_sm], f32, $tm, $tn, $ahead);
        entries!(@for [$name, "_bf16"], [$threads, $blocks_per_sm], Bf16, $tm, $tn, $ahead);
        entries!(@for [$name, "_f16"], [$threads, $blocks_per_sm], F16, $tm, $tn, $ahead);
    )*};
    (@for [$($name:tt),*], $bounds:tt, $type:ty, $tm:tt, $tn:tt, $ahead:tt) => {
        entry_named!(["thin_", $($name),*], $bounds,
            (a: *const $type, b: *const $type, c: *mut $type,
                m: u32, k: u32, n: u32, slice_k: u32) {
                let shape = GemmShape { m, k, n, slice_k };
                gemm::<$type, $tm, $tn, { $tm * $tn }, $ahead>((a, b, c), shape);
            }
        );
    };
}

thin_variants!(entries);
