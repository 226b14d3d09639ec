//! The reduction of split-K: adds up the slices' partial results.

use super::block_reduce;
use crate::tilings::SUM_WIDTH;
use cuda_std::thread;
use kit::raw::{dynamic_shared, Bf16, Stored, View, F16};

/// Slices that a thread loads before it needs the first.
const AHEAD: usize = 4;

/// A small C with many slices has too few elements to keep memory busy, so threads share each one.
///
/// # Safety
/// `partial` holds `slices` matrices of `len` elements and `c` holds one. Blocks are as
/// [`block_reduce::reduce_over_y`] needs them, with a z of 1.
#[inline(always)]
unsafe fn sum<T: Stored>(partial: *const f32, c: *mut T, len: u32, slices: u32) {
    let (across, along) = (thread::block_dim_x() as usize, thread::block_dim_y() as usize);
    let first =
        thread::block_idx_x() as usize * across * SUM_WIDTH + thread::thread_idx_x() as usize;
    let mut rest = View::new(partial, slices, len).from(thread::thread_idx_y() as usize, first);
    #[cfg(feature = "hopper")]
    kit::raw::hopper::dependent_launch::wait_for_prior_grid();
    let mut sums = [0.0; SUM_WIDTH];
    while rest.rows > 0 {
        let mut loaded = [[0.0; SUM_WIDTH]; AHEAD];
        for slice in 0..AHEAD {
            for e in 0..SUM_WIDTH {
                loaded[slice][e] = rest.get(0, e * across);
            }
            rest = rest.from(along, 0);
        }
        for e in 0..SUM_WIDTH {
            sums[e] += (loaded[0][e] + loaded[1][e]) + (loaded[2][e] + loaded[3][e]);
        }
    }
    let c = View::new(c, 1, len).from(0, first);
    block_reduce::reduce_over_y(sums, dynamic_shared(), |e, total| {
        c.set(0, e * across, T::from_f32(total))
    });
}

macro_rules! entries {
    ($($name:tt: $type:ty),*) => {$(
        entry_named!(["sum_slices_", $name], [],
            (partial: *const f32, c: *mut $type, len: u32, slices: u32) {
                sum(partial, c, len, slices);
            }
        );
    )*};
}

entries!("f32": f32, "bf16": Bf16, "f16": F16);
