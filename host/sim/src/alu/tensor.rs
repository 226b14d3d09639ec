//! The sum of products inside an H100's tensor cores, which is not IEEE arithmetic.
//!
//! The products of one instruction are exact. They and the running sum are lined up on the largest
//! exponent among them, cut off 25 bits below it, and added. The total is then cut, not rounded, to
//! an f32. In a `wgmma` of fp8, both cuts keep only 13 bits.

use warplab_ptx::Type;

use super::exact::{Rounding, format};
use super::formats::{encode, nan, power_of_two};
use super::fp8::Fp8;

/// The exponent of zero, too low to be the largest in any sum.
pub const NO_EXPONENT: i16 = -1000;

/// The type of A or of B.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Factor {
    /// f16, bf16, f64, s8 or u8
    Plain(Type),
    /// An f32, of which the lowest 13 bits are not looked at.
    Tf32,
    Fp8(Fp8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub factors: [Factor; 2],
    /// f32, f16, s32 or f64
    pub sum: Type,
    /// For s32, which otherwise wraps round.
    pub saturates: bool,
    /// For f64, the one type whose products are ordinary multiply-adds.
    pub rounding: Rounding,
}

/// What one instruction takes of a row of A or a column of B: 32 bytes, as 16 pairs.
pub type Line = [u16; 16];

/// A line, ready to be multiplied. `N` is 32 for factors of one byte, and else 16.
pub struct Factors<const N: usize> {
    values: [f64; N],
    exponents: [i16; N],
    finite: bool,
    /// Padding is all zeros, and ragged shapes have much of it.
    zero: bool,
}

impl Factor {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "tf32" => Some(Self::Tf32),
            "e4m3" => Some(Self::Fp8(Fp8::E4m3)),
            "e5m2" => Some(Self::Fp8(Fp8::E5m2)),
            "f16" | "bf16" | "f64" | "s8" | "u8" => Type::from_name(name).map(Self::Plain),
            _ => None,
        }
    }

    /// What memory holds it as.
    pub fn stored_as(self) -> Type {
        match self {
            Self::Plain(ty) => ty,
            Self::Tf32 => Type::F32,
            Self::Fp8(_) => Type::B8,
        }
    }

    pub fn bytes(self) -> usize {
        self.stored_as().bytes()
    }

    /// The exponent of its smallest normal number.
    pub(super) fn least_exponent(self) -> i32 {
        if let Self::Fp8(ty) = self { ty.format().1 } else { format(self.stored_as()).1 }
    }
}

/// `least` is that of the type's smallest normal number, which its subnormals share.
fn exponent(value: f64, least: i32) -> i16 {
    let unbiased = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    if value == 0.0 { NO_EXPONENT } else { unbiased.max(least) as i16 }
}

impl<const N: usize> Factors<N> {
    pub fn new(line: &Line, factor: Factor, negate: bool) -> Self {
        let byte = |n: usize| (line[n / 2] >> (n % 2 * 8)) as u8;
        let value = |n: usize| match factor {
            Factor::Plain(ty) if N == 32 => ty.value(byte(n).into()),
            Factor::Plain(ty) if line[n] != 0 => ty.value(line[n].into()),
            Factor::Tf32 if n < 8 => {
                Type::F32.value(u64::from(line[2 * n + 1]) << 16 | u64::from(line[2 * n] & 0xe000))
            }
            Factor::Fp8(ty) => ty.value(byte(n)),
            _ => 0.0,
        };
        let values: [f64; N] = std::array::from_fn(|n| if negate { -value(n) } else { value(n) });
        let least = factor.least_exponent();
        let (finite, zero) = (values.iter().all(|value| value.is_finite()), values == [0.0; N]);
        Self { values, exponents: values.map(|value| exponent(value, least)), finite, zero }
    }

    /// Takes the sum, and gives the new one, as its bits.
    pub fn dot(&self, other: &Self, sum: u64, product: Product) -> u64 {
        let (ty, sum) = (product.sum, product.sum.value(sum));
        let exactly = || self.values.iter().zip(&other.values).fold(sum, |all, (a, b)| all + a * b);
        if ty == Type::S32 {
            let total = exactly();
            return if product.saturates { total as i32 as u64 } else { total as i64 as u64 };
        }
        let kept_bits = kept_bits(N);
        let total = match self.finite && other.finite && sum.is_finite() {
            false => exactly(),
            true if (self.zero || other.zero) && N == 16 => sum,
            true => self.lined_up(other, (sum, exponent(sum, format(ty).1)), kept_bits),
        };
        if total.is_nan() {
            return nan(ty);
        }
        if ty == Type::F16 {
            return encode(total + 0.0, ty, Rounding::Nearest);
        }
        let nearest = total as f32;
        let went_up = f64::from(nearest).abs() > total.abs() && total.abs() < power_of_two(128);
        let cut = (nearest.to_bits() - u32::from(went_up)) & u32::MAX << (23 - kept_bits.min(23));
        (f32::from_bits(cut) + 0.0).to_bits().into()
    }

    fn lined_up(&self, other: &Self, (sum, sum_exponent): (f64, i16), kept_bits: i32) -> f64 {
        let exponents = self.exponents.iter().zip(&other.exponents).map(|(a, b)| a + b);
        let largest = i32::from(exponents.fold(sum_exponent, i16::max).max(-133));
        let cut = |term: f64| (term * power_of_two(kept_bits - largest)) as i64;
        let products = self.values.iter().zip(&other.values).map(|(a, b)| cut(a * b));
        (cut(sum) + products.sum::<i64>()) as f64 * power_of_two(largest - kept_bits)
    }
}

/// How many bits below the largest exponent count, in a sum of this many products.
pub const fn kept_bits(products: usize) -> i32 {
    if products == 32 { 13 } else { 25 }
}
