//! Between the bits of a float and its value. Nothing here branches on a value, so that a loop over
//! a warp's lanes becomes vector instructions.

use warplab_ptx::Type;

use super::exact::{Exact, Rounding, format};

/// Adding this to a number below 2^51 rounds it to a whole one, and leaves that in the lowest bits.
pub const ROUNDER: f64 = 1.5 * power_of_two(52);

#[inline(always)]
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A GPU makes one NaN of each type, whatever went in.
#[inline(always)]
pub const fn nan(ty: Type) -> u64 {
    if matches!(ty, Type::F64) { 0xfff8 << 48 } else { (1 << (ty.bits() - 1)) - 1 }
}

/// Of a pair, the lower.
#[inline(always)]
pub fn value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F64 => f64::from_bits(bits),
        _ => single(ty, bits as u32).into(),
    }
}

/// The same for the types that fit in an f32.
#[inline(always)]
pub fn single(ty: Type, bits: u32) -> f32 {
    match ty {
        Type::F16 | Type::F16x2 => {
            let magnitude = bits & 0x7fff;
            let bias = if magnitude < 0x7c00 { 127 - 15 } else { 255 - 31 };
            let normal = (magnitude << 13) + (bias << 23);
            let subnormal = (magnitude as i32 as f32 * power_of_two(-24) as f32).to_bits();
            f32::from_bits(
                (bits & 0x8000) << 16 | if magnitude < 0x400 { subnormal } else { normal },
            )
        }
        Type::Bf16 | Type::Bf16x2 => f32::from_bits(bits << 16),
        _ => f32::from_bits(bits),
    }
}

#[inline(always)]
pub fn encode(value: f64, ty: Type, rounding: Rounding) -> u64 {
    let bits = match ty {
        Type::F64 => value.to_bits(),
        _ if rounding != Rounding::Nearest && value.is_finite() => {
            Exact::new(value).round(ty, rounding)
        }
        Type::F32 => (value as f32).to_bits().into(),
        _ => nearest_half(value, ty),
    };
    if value.is_nan() { nan(ty) } else { bits }
}

/// Has the CPU round, by adding a number whose last bit is worth as much as the result's.
#[inline(always)]
fn nearest_half(value: f64, ty: Type) -> u64 {
    let (fraction_bits, least) = format(ty);
    let (overflow, smallest) = (power_of_two(2 - least), power_of_two(least));
    let magnitude = if value.abs() < overflow { value.abs() } else { overflow };
    let exponent = (if magnitude > smallest { magnitude } else { smallest }).to_bits() >> 52;
    let rounder = f64::from_bits((exponent + 52 - fraction_bits as u64) << 52);
    // Its leading bit, and any carry out of that, add themselves to the exponent.
    let mantissa = (magnitude + rounder).to_bits() - rounder.to_bits();
    value.to_bits() >> 63 << 15 | (((exponent - (1023 + least) as u64) << fraction_bits) + mantissa)
}

/// Turns a subnormal into a zero of its sign.
#[inline(always)]
pub fn flush(ty: Type, bits: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let exponent = (sign - 1) >> format(ty).0 << format(ty).0;
    match ty {
        Type::F64 => bits & if bits & exponent == 0 { sign } else { u64::MAX },
        // In 32 bits, twice as many lanes fit in one of the CPU's vectors.
        _ => (bits as u32
            & if bits as u32 & exponent as u32 == 0 { sign as u32 } else { (2 * sign - 1) as u32 })
        .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_is_read_and_rounded_to() {
        for (ty, bits) in
            [Type::F16, Type::Bf16].into_iter().flat_map(|ty| (0..0xffff).map(move |it| (ty, it)))
        {
            let (own, next) = (value(ty, bits), value(ty, bits + 1));
            assert!(
                own.to_bits() == ty.value(bits).to_bits()
                    || own.is_nan() && ty.value(bits).is_nan()
            );
            let tie = own.midpoint(next);
            for near in [own, tie.next_down(), tie, tie.next_up(), own * 1e30, own * 1.004] {
                if near.is_finite() {
                    let exact = Exact::new(near).round(ty, Rounding::Nearest);
                    assert_eq!(encode(near, ty, Rounding::Nearest), exact, "{near:e} as {ty}");
                }
            }
        }
        assert_eq!(encode(f64::NEG_INFINITY, Type::F16, Rounding::Down), 0xfc00);
    }
}
