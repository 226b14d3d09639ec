//! Floating-point operations, in f16, bf16, f32 and f64.
//!
//! The approximate instructions give the correctly rounded result, which is within the error that
//! PTX allows them but not always the bits of any one GPU.

use super::exact::{Exact, Rounding, format};
use super::{Clamp, Class, Function, Operation};
use warplab_ptx::Type;

#[inline(always)]
pub fn apply(operation: Operation, operands @ [a, b, c, _]: [u64; 4]) -> u64 {
    if !matches!(
        operation,
        Operation {
            ty: Type::F32,
            rounding: Rounding::Nearest,
            flush: false,
            clamp: Clamp::None,
            ..
        }
    ) {
        return general(operation, operands);
    }
    let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
    let result = match operation.function {
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::MultiplyAdd => multiply_add(a, b, c),
        _ => return general(operation, operands),
    };
    if result.is_nan() { nan(Type::F32) } else { result.to_bits().into() }
}

/// The product is exact in an f64, and rounding the sum twice does harm only if the first rounding
/// lands half way between two f32s. Subnormals have that point elsewhere, so they go the long way too.
#[inline(always)]
fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let sum = f64::from(a) * f64::from(b) + f64::from(c);
    let is_half_way = sum.to_bits().trailing_zeros() == DROPPED_BITS - 1;
    if is_half_way || sum.abs() < f32::MIN_POSITIVE.into() && sum != 0.0 {
        let operands = [a, b, c, 0.0].map(|value| value.to_bits().into());
        return f32::from_bits(
            general(Operation::new(Function::MultiplyAdd, Type::F32), operands) as u32
        );
    }
    sum as f32
}

/// Every narrower format fits in an f64, so operands are widened and only the result is rounded.
fn general(operation: Operation, operands: [u64; 4]) -> u64 {
    let Operation { function, ty, rounding, .. } = operation;
    let narrowed = |bits: u64| match (operation.flush, ty) {
        (false, _) => ty.extend(bits),
        // Only the rough reciprocals flush an f64, and they read just its upper half.
        (true, Type::F64) => flush(ty, bits >> 32 << 32),
        (true, _) => flush(ty, bits),
    };
    let [a_bits, b_bits, c_bits] = [operands[0], operands[1], operands[2]].map(narrowed);
    let [a, b, c] = [a_bits, b_bits, c_bits].map(|bits| ty.value(bits));
    let sign = 1 << (ty.bits() - 1);
    let round = |value| encode(value, ty, rounding);
    let round_exact = |exact: Exact| {
        // What would be subnormal at full precision is flushed, even if it would round up to normal.
        let doubled = || ty.value(exact.doubled().round(ty, rounding)).abs();
        let is_tiny = operation.flush && doubled() < 2f64.powi(format(ty).1 + 1);
        exact.round(ty, rounding) & if is_tiny { sign } else { u64::MAX }
    };
    let fused = |a: f64, b: f64, c: f64| match a.is_finite() && b.is_finite() && c.is_finite() {
        true => round_exact(Exact::new(a).times(Exact::new(b)).plus(Exact::new(c), rounding)),
        false => round(a.mul_add(b, c)),
    };
    let divide = |a: f64, b: f64| match a.is_finite() && b.is_finite() && b != 0.0 {
        true => round_exact(Exact::new(a).over(Exact::new(b))),
        false => round(a / b),
    };
    let result = match function {
        Function::Compare(relation) => return relation.holds(a, b),
        Function::Test(class) => return belongs(class, a, flush(ty, a_bits) != a_bits).into(),
        Function::CopySign => return a_bits & sign | b_bits & !sign,
        Function::Absolute | Function::Negate if a.is_nan() => nan(ty),
        Function::Absolute => a_bits & !sign,
        Function::Negate => a_bits ^ sign,
        Function::Minimum { nan_wins } | Function::Maximum { nan_wins } => {
            let wants_less = matches!(function, Function::Minimum { .. });
            match (a.is_nan(), b.is_nan()) {
                (false, false) if a.total_cmp(&b).is_lt() == wants_less => a_bits,
                (false, false) => b_bits,
                (false, true) if !nan_wins => a_bits,
                (true, false) if !nan_wins => b_bits,
                _ => nan(ty),
            }
        }
        Function::Add => fused(a, 1.0, b),
        Function::Subtract => fused(a, 1.0, -b),
        Function::Multiply => fused(a, b, 0f64.copysign(a * b)),
        Function::MultiplyAdd => fused(a, b, c),
        Function::DivideRoughly if b.abs() > 2f64.powi(126) => round(a * 0f64.copysign(b)),
        Function::Divide | Function::DivideRoughly => divide(a, b),
        Function::Reciprocal => divide(1.0, a),
        Function::SquareRoot if a > 0.0 && a.is_finite() => {
            Exact::new(a).square_root().round(ty, rounding)
        }
        Function::SquareRoot => round(a.sqrt()),
        Function::ReciprocalRoot => round(1.0 / a.sqrt()),
        Function::Sine => round(a.sin()),
        Function::Cosine => round(a.cos()),
        Function::Log2 => round(a.log2()),
        Function::Exp2 => round(a.exp2()),
        Function::Tanh => round(a.tanh()),
        Function::Tf32 => return tf32(a_bits, a, rounding),
        _ => unreachable!("the decoder gives {function:?} no float type"),
    };
    finish(operation, result)
}

fn belongs(class: Class, value: f64, subnormal: bool) -> bool {
    match class {
        Class::Finite => value.is_finite(),
        Class::Infinite => value.is_infinite(),
        Class::Number => !value.is_nan(),
        Class::NotANumber => value.is_nan(),
        // In PTX, zero is normal.
        Class::Normal => value.is_finite() && !subnormal,
        Class::Subnormal => subnormal,
    }
}

fn tf32(bits: u64, value: f64, rounding: Rounding) -> u64 {
    let bias = match rounding {
        Rounding::NearestAway if value.is_finite() => 0x1000,
        Rounding::NearestAway => 0,
        _ if value.is_nan() => return nan(Type::F32) & !0x1fff,
        Rounding::Nearest => 0xfff + (bits >> 13 & 1),
        _ => 0,
    };
    (bits + bias) & !0x1fff
}

/// A GPU makes one NaN of each type, whatever went in.
pub const fn nan(ty: Type) -> u64 {
    if matches!(ty, Type::F64) { 0xfff8 << 48 } else { (1 << (ty.bits() - 1)) - 1 }
}

pub fn encode(value: f64, ty: Type, rounding: Rounding) -> u64 {
    if value.is_nan() {
        nan(ty)
    } else if value.is_infinite() {
        let huge = Exact::new(f64::MAX.copysign(value)).doubled();
        huge.round(ty, Rounding::Nearest)
    } else {
        Exact::new(value).round(ty, rounding)
    }
}

/// Turns a subnormal into a zero of its sign.
pub fn flush(ty: Type, bits: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    if (bits & (sign - 1)) >> format(ty).0 == 0 { bits & sign } else { ty.extend(bits) }
}

/// Applies `.ftz` and the clamp to a result.
pub fn finish(Operation { ty, flush: flushes, clamp, .. }: Operation, bits: u64) -> u64 {
    let bits = if flushes { flush(ty, bits) } else { bits };
    let value = ty.value(bits);
    match clamp {
        Clamp::Saturate if value > 1.0 => encode(1.0, ty, Rounding::Nearest),
        Clamp::Saturate if value.is_nan() => 0,
        Clamp::Saturate | Clamp::Positive if value <= 0.0 => 0,
        Clamp::Finite if value.is_infinite() => bits - 1,
        _ => bits,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiply_add_is_rounded_once() {
        // Sparse factors often give a product that is half way, which a far smaller term then tips.
        let factors = [1.0, 1.5, 1.0 + 2f32.powi(-12), 1.0 + 2f32.powi(-23), 1.0 - 2f32.powi(-24)];
        let scales = [0, -75, -126, 127].map(|power| 2f32.powi(power));
        let values = factors.iter().flat_map(|factor| scales.map(|scale| factor * scale));
        let values: Vec<f32> = values.chain([0.0, 1e-45]).flat_map(|it| [it, -it]).collect();
        let (operation, mut tipped) = (Operation::new(Function::MultiplyAdd, Type::F32), 0);
        for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for &c in &values {
                let operands = [a, b, c, 0.0].map(|value| value.to_bits().into());
                let exact = general(operation, operands);
                assert_eq!(apply(operation, operands), exact, "{a:e} {b:e} {c:e}");
                let twice = (f64::from(a) * f64::from(b) + f64::from(c)) as f32;
                tipped += usize::from(u64::from(twice.to_bits()) != exact);
            }
        }
        assert!(tipped > 100);
    }
}
