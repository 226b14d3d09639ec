//! Arithmetic that rounds once, in any direction and to any format.
//!
//! A CPU rounds only to nearest, and only to f32 and f64. The other cases are worked out in
//! integers here.

use warplab_ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Ties go to the even neighbour.
    Nearest,
    /// Ties go away from zero.
    NearestAway,
    TowardZero,
    Down,
    Up,
}

/// The finite number ±mantissa × 2^exponent.
///
/// When bits are lost far below any format's precision, the lowest bit is set in their place.
/// That is all that rounding needs to know of them.
#[derive(Clone, Copy)]
pub struct Exact {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

/// The bits of a float's fraction, and the exponent of its smallest normal number.
#[inline(always)]
pub const fn format(ty: Type) -> (i32, i32) {
    match ty {
        Type::F16 => (10, -14),
        Type::Bf16 => (7, -126),
        Type::F32 => (23, -126),
        _ => (52, -1022),
    }
}

impl Exact {
    pub fn new(value: f64) -> Self {
        let bits = value.to_bits();
        let (field, fraction) = ((bits >> 52 & 0x7ff) as i32, bits & ((1 << 52) - 1));
        let mantissa = (fraction | u64::from(field != 0) << 52).into();
        Self { negative: value.is_sign_negative(), mantissa, exponent: field.max(1) - 1075 }
    }

    pub fn whole(value: i128) -> Self {
        Self { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }

    /// The same number with its highest bit at this position, which must not be lower than it is.
    fn raised_to(self, position: u32) -> Self {
        let shift = position - self.mantissa.checked_ilog2().unwrap_or(0);
        Self { mantissa: self.mantissa << shift, exponent: self.exponent - shift as i32, ..self }
    }

    pub fn doubled(self) -> Self {
        Self { exponent: self.exponent + 1, ..self }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The rounding decides only the sign of a zero that comes from opposite signs.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let (mut large, mut small) = (self.raised_to(125), other.raised_to(125));
        let size = |n: Self| (n.mantissa != 0, n.exponent, n.mantissa);
        if size(large) < size(small) {
            std::mem::swap(&mut large, &mut small);
        }
        let shift = (large.exponent - small.exponent).unsigned_abs();
        let kept = small.mantissa.unbounded_shr(shift);
        let aligned = kept | u128::from(kept.unbounded_shl(shift) != small.mantissa);
        if large.negative == small.negative {
            return Self { mantissa: large.mantissa + aligned, ..large };
        }
        let mantissa = large.mantissa - aligned;
        let negative = if mantissa == 0 { rounding == Rounding::Down } else { large.negative };
        Self { negative, mantissa, ..large }
    }

    /// The divisor is not zero.
    pub fn over(self, divisor: Self) -> Self {
        let top = self.raised_to(126);
        let inexact = !top.mantissa.is_multiple_of(divisor.mantissa);
        Self {
            negative: top.negative != divisor.negative,
            mantissa: (top.mantissa / divisor.mantissa) | u128::from(inexact),
            exponent: top.exponent - divisor.exponent,
        }
    }

    pub fn square_root(self) -> Self {
        let square = self.raised_to(124);
        let square = if square.exponent % 2 == 0 { square } else { self.raised_to(125) };
        let root = square.mantissa.isqrt();
        let mantissa = root | u128::from(root * root != square.mantissa);
        Self { mantissa, exponent: square.exponent / 2, ..self }
    }

    /// The bits of the nearest value of a float type in that direction.
    pub fn round(self, ty: Type, rounding: Rounding) -> u64 {
        let sign = u64::from(self.negative) << (ty.bits() - 1);
        if self.mantissa == 0 {
            return sign;
        }
        let (fraction_bits, least_exponent) = format(ty);
        let Self { mantissa, exponent, negative } = self.raised_to(126);
        let scale = (exponent + 126).max(least_exponent);
        let shift = (scale - fraction_bits - exponent).min(128) as u32;
        let kept = mantissa.unbounded_shr(shift);
        let (lost, half) = (mantissa - kept.unbounded_shl(shift), 1 << (shift - 1));
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let up = match rounding {
            Rounding::Nearest => lost > half || lost == half && kept & 1 != 0,
            Rounding::NearestAway => lost >= half,
            _ => outward && lost != 0,
        };
        // The leading bit of `kept`, and any carry out of it, add themselves to the exponent.
        let magnitude =
            (((scale - least_exponent) as u128) << fraction_bits) + kept + u128::from(up);
        let infinity = ((3 - 2 * least_exponent) as u128) << fraction_bits;
        let overflows = outward || matches!(rounding, Rounding::Nearest | Rounding::NearestAway);
        sign | magnitude.min(infinity - u128::from(!overflows)) as u64
    }
}
