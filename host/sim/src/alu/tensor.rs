//! The sum of products inside an H100's tensor cores, which is not IEEE arithmetic.
//!
//! The 16 products are exact. They and the running sum are lined up on the largest exponent among
//! them, cut off 25 bits below it, and added. The total is then cut, not rounded, to an f32.

use super::exact::format;
use warplab_ptx::Type;

const KEPT_BITS: i32 = 25;
/// The exponent of zero, too low to be the largest in any sum.
const NO_EXPONENT: i16 = -1000;

/// A row of A or a column of B.
pub struct Factors {
    values: [f64; 16],
    exponents: [i16; 16],
    finite: bool,
    /// Padding is all zeros, and ragged shapes have much of it.
    zero: bool,
}

fn exponent(value: f64, ty: Type) -> i16 {
    let unbiased = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    if value == 0.0 { NO_EXPONENT } else { unbiased.max(format(ty).1) as i16 }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `f64::trunc` for small values, in operations that every x86-64 has and can do two at a time.
#[inline(always)]
fn truncate(value: f64) -> f64 {
    let nearest = value.abs() + power_of_two(52) - power_of_two(52);
    (nearest - if nearest > value.abs() { 1.0 } else { 0.0 }).copysign(value)
}

impl Factors {
    pub fn new(bits: [u16; 16], ty: Type) -> Self {
        let values = bits.map(|bits| if bits == 0 { 0.0 } else { ty.value(bits.into()) });
        let (finite, zero) = (values.iter().all(|value| value.is_finite()), values == [0.0; 16]);
        Self { values, exponents: values.map(|value| exponent(value, ty)), finite, zero }
    }

    pub fn dot(&self, other: &Self, sum: f32) -> f32 {
        if !(self.finite && other.finite && sum.is_finite()) {
            let total = self
                .values
                .iter()
                .zip(&other.values)
                .fold(f64::from(sum), |total, (a, b)| total + a * b);
            return if total.is_nan() { f32::from_bits(0x7fff_ffff) } else { total as f32 };
        }
        if self.zero || other.zero {
            return sum + 0.0;
        }
        let exponents = self.exponents.iter().zip(&other.exponents).map(|(a, b)| a + b);
        let largest =
            i32::from(exponents.fold(exponent(sum.into(), Type::F32), i16::max).max(-133));
        let scale = power_of_two(KEPT_BITS - largest);
        // Whole numbers this small add up exactly in any order, so two sums can run side by side.
        let mut totals = [truncate(f64::from(sum) * scale), 0.0];
        for (a, b) in self.values.as_chunks::<2>().0.iter().zip(other.values.as_chunks::<2>().0) {
            totals = [0, 1].map(|side| totals[side] + truncate(a[side] * b[side] * scale));
        }
        let exact = (totals[0] + totals[1]) * power_of_two(largest - KEPT_BITS);
        let nearest = exact as f32;
        let went_up = f64::from(nearest).abs() > exact.abs() && exact.abs() < power_of_two(128);
        f32::from_bits(nearest.to_bits() - u32::from(went_up)) + 0.0
    }
}
