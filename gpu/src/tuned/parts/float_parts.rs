//! Two ways to write an f32 as a sum of 16-bit floats, and the products that then make up a × b.
//!
//! | parts | bits kept | range | products |
//! | --- | --- | --- | --- |
//! | two f16 | 22 | 2²⁹ from the largest value to the least | 3 |
//! | three bf16 | all 24 | that of f32 | 6 |
//!
//! Products of two small parts are left out, as too small to matter.

use kit::raw::ampere::convert::{pack, unpack};
use kit::raw::{Bf16, Half, F16};

pub trait Parts {
    type Part: Half;
    const COUNT: usize;
    /// Each part is stored this many times larger than the one before would have it.
    const GAIN: f32;
    /// Which parts of A and of B are multiplied, besides the two first. The smallest come first.
    const CROSS_TERMS: &'static [[usize; 2]];
}

pub struct TwoF16;
pub struct ThreeBf16;

impl Parts for TwoF16 {
    type Part = F16;
    const COUNT: usize = 2;
    const GAIN: f32 = 2048.0;
    const CROSS_TERMS: &'static [[usize; 2]] = &[[0, 1], [1, 0]];
}

impl Parts for ThreeBf16 {
    type Part = Bf16;
    const COUNT: usize = 3;
    const GAIN: f32 = 1.0;
    const CROSS_TERMS: &'static [[usize; 2]] = &[[0, 2], [2, 0], [1, 1], [0, 1], [1, 0]];
}

/// The parts of two values, in pairs. Each is the nearest to what the ones before it left.
#[inline(always)]
pub fn split<P: Parts>(mut rest: [f32; 2]) -> [u32; 3] {
    let mut parts = [0; 3];
    for part in 0..P::COUNT {
        parts[part] = pack::<P::Part>(rest);
        let taken = unpack::<P::Part>(parts[part]);
        rest = [(rest[0] - taken[0]) * P::GAIN, (rest[1] - taken[1]) * P::GAIN];
    }
    parts
}

/// 2 to this power, from -126 to 127.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

/// Times 2 to this power, even the last bit of a subnormal f32 is a normal bf16.
pub const LIFT: i32 = 23;
