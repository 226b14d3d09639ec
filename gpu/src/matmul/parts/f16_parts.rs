//! Prepares A and B for `split`: each value becomes `high + low / 2048`, two f16.
//!
//! f16 spans only 2⁻²⁴ to 2¹⁶. So `find_peaks` finds the largest magnitude in each row of A and each
//! column of B, and `split_values` scales that row or column by the power of two that puts its
//! peak at the top of f16's range. A value within 2²⁹ of its peak then keeps 22 bits. A smaller one
//! keeps fewer, and if that is too few the input is marked unfit, for the host to multiply another way.

use super::schedule::{divide, pieces};
use crate::device::ampere::convert::{from_f16, to_f16};
use crate::device::hopper::{launch, warp};
use crate::device::Quad;
use crate::tilings::hopper::{part_stride, PATCH};
use cuda_std::{intrinsics::fabsf, kernel, shared_array, thread};

pub const LOW_WEIGHT: f32 = 1.0 / 2048.0;

const WARPS: usize = PATCH.threads / 32;
/// Each thread takes this many rows of the patch, and this many neighbouring columns.
const DOWN: usize = PATCH.rows / WARPS;
const ACROSS: usize = PATCH.cols / 32;

/// A power of two from 2⁻⁶³ to 2⁶³, so that the product of a row's and a column's is still an f32.
#[derive(Clone, Copy)]
pub struct Scale(i32);

impl Scale {
    /// `peak` is the bits of a magnitude, which compare as the magnitudes do.
    #[inline(always)]
    pub fn of(peak: u32) -> Self {
        // A peak that would round up to the next power of two counts as that power.
        let exponent = ((peak + 0x1000) >> 23) as i32 - 127;
        Self((15 - exponent).clamp(-63, 63))
    }

    #[inline(always)]
    fn apply(self) -> f32 {
        f32::from_bits(((127 + self.0) as u32) << 23)
    }

    #[inline(always)]
    pub fn undo(self) -> f32 {
        Self(-self.0).apply()
    }
}

#[repr(C, align(8))]
struct FourHalves([u16; ACROSS]);

/// One thread's share of a patch. The grid's first blocks cover A, and the rest B.
struct Share {
    in_a: bool,
    rows: u32,
    cols: u32,
    top: u32,
    left: u32,
    values: [[f32; ACROSS]; DOWN],
}

impl Share {
    #[inline(always)]
    unsafe fn load(
        block: u32,
        a: *const f32,
        b: *const f32,
        [rows, inner, cols]: [u32; 3],
    ) -> Self {
        let a_blocks = pieces(rows, PATCH.rows) * pieces(inner, PATCH.cols);
        let in_a = block < a_blocks;
        let (matrix, rows, cols, block) =
            if in_a { (a, rows, inner, block) } else { (b, inner, cols, block - a_blocks) };
        let (patch_row, patch_col) = divide(block, pieces(cols, PATCH.cols));
        let t = thread::thread_idx_x();
        let top = patch_row * PATCH.rows as u32 + t / 32 * DOWN as u32;
        let left = patch_col * PATCH.cols as u32 + t % 32 * ACROSS as u32;
        let first = matrix.wrapping_add(top as usize * cols as usize + left as usize);
        let mut values = [[0.0; ACROSS]; DOWN];
        if cols % 4 == 0 && top + DOWN as u32 <= rows && left < cols {
            for i in 0..DOWN {
                values[i] = (*first.add(i * cols as usize).cast::<Quad<f32>>()).0;
            }
        } else {
            for i in 0..DOWN {
                for j in 0..ACROSS {
                    if top + (i as u32) < rows && left + (j as u32) < cols {
                        values[i][j] = *first.add(i * cols as usize + j);
                    }
                }
            }
        }
        Self { in_a, rows, cols, top, left, values }
    }
}

/// # Safety
/// `a` and `b` hold matrices of these sizes, and `peaks` holds `rows + cols` zeros. The launch is
/// 1-D, with a block of `PATCH.threads` threads for each patch of A and of B.
#[kernel]
#[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(256, 4)))]
pub unsafe fn find_peaks(
    a: *const f32,
    b: *const f32,
    peaks: *mut u32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let column_peaks = shared_array![[u32; PATCH.cols]; WARPS];
    launch::take_turn();
    let share = Share::load(thread::block_idx_x(), a, b, [rows, inner, cols]);
    let magnitude = |i: usize, j: usize| share.values[i][j].to_bits() & !(1 << 31);
    let t = thread::thread_idx_x() as usize;
    if share.in_a {
        for i in 0..DOWN {
            let peak = warp::max((0..ACROSS).fold(0, |peak, j| peak.max(magnitude(i, j))));
            if t % 32 == 0 && share.top + (i as u32) < share.rows {
                warp::raise(peaks.add(share.top as usize + i), peak);
            }
        }
    } else {
        for j in 0..ACROSS {
            let peak = (0..DOWN).fold(0, |peak, i| peak.max(magnitude(i, j)));
            (*column_peaks.add(t / 32))[t % 32 * ACROSS + j] = peak;
        }
        thread::sync_threads();
        let col = share.left as usize - t % 32 * ACROSS + t;
        if t < PATCH.cols && col < share.cols as usize {
            let peak = (0..WARPS).fold(0, |peak, w| peak.max((*column_peaks.add(w))[t]));
            warp::raise(peaks.add(rows as usize + col), peak);
        }
    }
}

/// A value is fit if its parts miss it by at most `max_error` of its size, and its low part is at
/// most `max_low` of its size. The second limits the low × low term that `split` leaves out.
///
/// # Safety
/// As for [`find_peaks`], which has filled `peaks`. Each part has rows of `part_stride` values.
#[kernel]
#[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(256, 4)))]
pub unsafe fn split_values(
    a: *const f32,
    b: *const f32,
    peaks: *const u32,
    a_high: *mut u16,
    a_low: *mut u16,
    b_high: *mut u16,
    b_low: *mut u16,
    unfit: *mut u32,
    max_error: f32,
    max_low: f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    // Backwards, because what `find_peaks` read last is still in the cache.
    let block = thread::grid_dim_x() - 1 - thread::block_idx_x();
    let share = Share::load(block, a, b, [rows, inner, cols]);
    launch::take_turn();
    let (highs, lows) = if share.in_a { (a_high, a_low) } else { (b_high, b_low) };
    let (first_peak, last_peak) = match share.in_a {
        true => (share.top, rows - 1),
        false => (rows + share.left, rows + cols - 1),
    };
    let mut factors = [0.0; DOWN];
    for k in 0..DOWN {
        factors[k] = Scale::of(*peaks.add(last_peak.min(first_peak + k as u32) as usize)).apply();
    }

    let stride = part_stride(share.cols as usize);
    let first = share.top as usize * stride + share.left as usize;
    let mut all_fit = true;
    crate::unrolled!(i in 0..DOWN => {
        let (mut high, mut low) = ([0; ACROSS], [0; ACROSS]);
        for j in 0..ACROSS {
            let value = share.values[i][j];
            let scaled = value * if share.in_a { factors[i] } else { factors[j] };
            high[j] = to_f16(scaled);
            let rest = scaled - from_f16(high[j]);
            low[j] = to_f16(rest / LOW_WEIGHT);
            let error = rest - from_f16(low[j]) * LOW_WEIGHT;
            // Written so that NaN, which is also what an infinity leaves, fails.
            all_fit &= fabsf(error) <= max_error * fabsf(scaled);
            all_fit &= fabsf(rest) <= max_low * fabsf(scaled);
            all_fit &= (scaled != 0.0) | (value == 0.0);
        }
        if share.top + (i as u32) < share.rows && share.left < share.cols {
            *highs.add(first + i * stride).cast() = FourHalves(high);
            *lows.add(first + i * stride).cast() = FourHalves(low);
        }
    });
    if !all_fit {
        warp::raise(unfit, 1);
    }
}
