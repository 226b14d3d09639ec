//! Prepares A and B for `split`, in three kernels. A *line* is a row of A or a column of B.
//!
//! 1. `survey_lines` finds each line's largest magnitude, its peak, and its least that is not zero.
//! 2. `choose_scales` gives each line a power of two, and says which kinds of parts cannot hold it.
//! 3. `split_values` scales the values and writes their parts: f16 if every line allows, else bf16.
//!
//! A part must not be subnormal, or not by much. It would have lost bits, and worse, the tensor
//! cores line a sum up on the exponents that its factors are *stored* with. A tiny part passes for
//! the least normal number there, and its neighbours are cut off as if it were that large.

use super::float_parts::{self, power_of_two, Parts, ThreeBf16, TwoF16, LIFT};
use super::rasterisation::{ceil_div, divide};
use crate::tilings::splitting::{part_stride, PATCH};
use core::ptr::addr_of_mut;
use cuda_std::{kernel, shared_array, thread};
use kit::raw::ampere::warp_max;
use kit::raw::atomic::{Integer, Reach, Update};
use kit::raw::hopper::dependent_launch;
use kit::raw::{Vec4, View};

const WARPS: usize = PATCH.threads / 32;
/// Each thread takes this many rows of the patch, and this many neighbouring columns.
const DOWN: usize = PATCH.m / WARPS;
const ACROSS: usize = PATCH.n / 32;

/// The exponent to which a peak is scaled. For f16 that is its greatest. For bf16 it is the
/// greatest at which 2³¹ products of two peaks still add up within f32.
const F16_PEAK: i32 = 15;
const BF16_PEAK: i32 = 47;
/// So that a row's scale times a column's is still an f32.
const MAX_SCALE: i32 = 63;

/// Whether some line does not fit each kind of parts. Zero means that all do.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct OutOfRange {
    pub f16: u32,
    pub bf16: u32,
}

impl OutOfRange {
    /// The GEMM is then left to `fused_split`.
    #[inline(always)]
    pub fn fits_nothing(self) -> bool {
        self.f16 != 0 && self.bf16 != 0
    }
}

/// The bits of two magnitudes, which compare as the magnitudes do. The least is negated, so that
/// both only ever rise from zero, and a value of zero changes neither.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Range {
    peak: u32,
    least_negated: u32,
}

impl Range {
    const EMPTY: Self = Self { peak: 0, least_negated: 0 };

    #[inline(always)]
    fn of(value: f32) -> Self {
        let magnitude = value.to_bits() & !(1 << 31);
        Self { peak: magnitude, least_negated: magnitude.wrapping_neg() }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self {
            peak: self.peak.max(other.peak),
            least_negated: self.least_negated.max(other.least_negated),
        }
    }

    #[inline(always)]
    unsafe fn widen(self, line: *mut Self) {
        raise(addr_of_mut!((*line).peak), self.peak);
        raise(addr_of_mut!((*line).least_negated), self.least_negated);
    }
}

#[inline(always)]
unsafe fn raise(word: *mut u32, at_least: u32) {
    u32::update(word, Reach::Device, Update::Max, at_least);
}

/// One thread's share of a patch. The grid's first blocks cover A, and the rest B.
struct Share {
    in_a: bool,
    origin: [usize; 2],
    /// The matrix from that corner on.
    rest: View<f32>,
}

impl Share {
    #[inline(always)]
    fn new(block: u32, a: *const f32, b: *const f32, [m, k, n]: [u32; 3]) -> Self {
        let a_blocks = ceil_div(m, PATCH.m) * ceil_div(k, PATCH.n);
        let in_a = block < a_blocks;
        let (matrix, block) = match in_a {
            true => (View::new(a, m, k), block),
            false => (View::new(b, k, n), block - a_blocks),
        };
        let (patch_row, patch_col) = divide(block, ceil_div(matrix.stride, PATCH.n));
        let t = thread::thread_idx_x() as usize;
        let top = patch_row as usize * PATCH.m + t / 32 * DOWN;
        let left = patch_col as usize * PATCH.n + t % 32 * ACROSS;
        Self { in_a, origin: [top, left], rest: matrix.from(top, left) }
    }

    #[inline(always)]
    unsafe fn load(&self) -> [[f32; ACROSS]; DOWN] {
        let mut values = [[0.0; ACROSS]; DOWN];
        if self.rest.stride % 4 == 0 && self.rest.has(DOWN - 1, 0) {
            for i in 0..DOWN {
                values[i] = (*self.rest.at(i, 0).cast::<Vec4<f32>>()).0;
            }
        } else {
            for i in 0..DOWN {
                for j in 0..ACROSS {
                    values[i][j] = self.rest.get(i, j);
                }
            }
        }
        values
    }
}

/// # Safety
/// `a` and `b` hold matrices of these sizes, and `ranges` holds zeros for `m + n` lines. The
/// launch is 1-D, with a block of `PATCH.threads` threads for each patch of A and of B.
#[kernel]
pub unsafe fn survey_lines(
    a: *const f32,
    b: *const f32,
    ranges: *mut Range,
    m: u32,
    k: u32,
    n: u32,
) {
    let columns = shared_array![[Range; PATCH.n]; WARPS];
    dependent_launch::wait_for_prior_grid();
    let share = Share::new(thread::block_idx_x(), a, b, [m, k, n]);
    let (values, [top, left], t) = (share.load(), share.origin, thread::thread_idx_x() as usize);
    if share.in_a {
        // Lane i ends with the range of row i.
        let mut own = Range::EMPTY;
        for i in 0..DOWN {
            let range =
                (0..ACROSS).fold(Range::EMPTY, |range, j| range.and(Range::of(values[i][j])));
            let range =
                Range { peak: warp_max(range.peak), least_negated: warp_max(range.least_negated) };
            own = if t % 32 == i { range } else { own };
        }
        if t % 32 < DOWN && top + t % 32 < m as usize {
            own.widen(ranges.add(top + t % 32));
        }
    } else {
        for j in 0..ACROSS {
            let range = (0..DOWN).fold(Range::EMPTY, |range, i| range.and(Range::of(values[i][j])));
            (*columns.add(t / 32))[t % 32 * ACROSS + j] = range;
        }
        thread::sync_threads();
        let col = left - t % 32 * ACROSS + t;
        if t < PATCH.n && col < n as usize {
            let range = (0..WARPS).fold(Range::EMPTY, |range, w| range.and((*columns.add(w))[t]));
            range.widen(ranges.add(m as usize + col));
        }
    }
}

/// Writes the factors that undo the scaling: every line's for f16 parts, and then for bf16.
/// `f16_floor` is the least scaled magnitude that two f16 parts may hold, and `room` is how many
/// parts there is memory for.
///
/// # Safety
/// `ranges` is as `survey_lines` left it, `out_of_range` holds zeros, and `factors` has room. The launch
/// is 1-D, with a thread for each line.
#[kernel]
pub unsafe fn choose_scales(
    ranges: *const Range,
    out_of_range: *mut OutOfRange,
    factors: *mut f32,
    f16_floor: f32,
    room: u32,
    lines: u32,
) {
    let line = thread::index_1d();
    dependent_launch::wait_for_prior_grid();
    if line >= lines {
        return;
    }
    let Range { peak, least_negated } = *ranges.add(line as usize);
    let least =
        if peak == 0 { f32::INFINITY } else { f32::from_bits(least_negated.wrapping_neg()) };
    // A peak that would round up to the next power of two counts as that power. Infinity and NaN
    // get an exponent that no scale can bring down.
    let exponent = ((peak + 0x1000) >> 23) as i32 - 127;

    let scale = (F16_PEAK - exponent).min(MAX_SCALE);
    *factors.add(line as usize) = power_of_two(-scale);
    if scale < -MAX_SCALE || least * power_of_two(scale) < f16_floor {
        raise(addr_of_mut!((*out_of_range).f16), 1);
    }

    // Never down, or a product could underflow that f32 has room for.
    let scale = (BF16_PEAK - exponent).min(MAX_SCALE);
    *factors.add(lines as usize + line as usize) = power_of_two(-scale);
    let has_subnormals = scale < LIFT && least * power_of_two(scale) < power_of_two(LIFT - 126);
    if scale < 0 || has_subnormals || line == 0 && room < ThreeBf16::COUNT as u32 {
        raise(addr_of_mut!((*out_of_range).bf16), 1);
    }
}

/// Does nothing if neither kind of parts can hold the input.
///
/// # Safety
/// As for [`survey_lines`], after `choose_scales`. Each part that there is room for can hold its
/// matrix, with rows of `part_stride` values.
#[kernel]
pub unsafe fn split_values(
    a: *const f32,
    b: *const f32,
    out_of_range: *const OutOfRange,
    factors: *const f32,
    a_high: *mut u16,
    b_high: *mut u16,
    a_middle: *mut u16,
    b_middle: *mut u16,
    a_low: *mut u16,
    b_low: *mut u16,
    m: u32,
    k: u32,
    n: u32,
) {
    // Backwards, because what `survey_lines` read last is still in the cache.
    let share = Share::new(thread::grid_dim_x() - 1 - thread::block_idx_x(), a, b, [m, k, n]);
    dependent_launch::wait_for_prior_grid();
    let out_of_range = *out_of_range;
    if out_of_range.fits_nothing() {
        return;
    }
    let mut values = share.load();
    let ([top, left], lines) = (share.origin, m + n);
    let factors = View::new(factors, 2, lines).from(usize::from(out_of_range.f16 != 0), 0);
    let factors = factors.from(0, if share.in_a { top } else { m as usize + left });
    let mut scales = [0.0; DOWN];
    for e in 0..DOWN {
        // The reciprocal of a power of two.
        scales[e] = f32::from_bits((254 << 23) - factors.get(0, e).to_bits());
    }
    for i in 0..DOWN {
        for j in 0..ACROSS {
            values[i][j] *= if share.in_a { scales[i] } else { scales[j] };
        }
    }

    let parts = if share.in_a { [a_high, a_middle, a_low] } else { [b_high, b_middle, b_low] };
    let stride = part_stride(share.rest.stride as usize);
    let first = top * stride + left;
    if out_of_range.f16 == 0 {
        store_parts::<TwoF16>(&values, share.rest, parts, [first, stride]);
    } else {
        store_parts::<ThreeBf16>(&values, share.rest, parts, [first, stride]);
    }
}

#[repr(C, align(8))]
struct TwoPairs([u32; 2]);

#[inline(always)]
unsafe fn store_parts<P: Parts>(
    values: &[[f32; ACROSS]; DOWN],
    from: View<f32>,
    parts: [*mut u16; 3],
    [first, stride]: [usize; 2],
) {
    kit::unrolled!(i in 0..DOWN => {
        let [w, x, y, z] = values[i];
        let (left, right) = (float_parts::split::<P>([w, x]), float_parts::split::<P>([y, z]));
        if from.has(i, 0) {
            for part in 0..P::COUNT {
                *parts[part].add(first + i * stride).cast() = TwoPairs([left[part], right[part]]);
            }
        }
    });
}
