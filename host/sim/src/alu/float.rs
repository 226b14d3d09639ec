//! Floating-point operations, in f16, bf16, f32 and f64.
//!
//! The approximate instructions give the correctly rounded result, which is within the error that
//! PTX allows them but not always the bits of any one GPU.

use super::exact::{Exact, Rounding, format};
use super::formats::{encode, flush, nan, value};
use super::{Clamp, Class, Function, Operation, Way, native};
use warplab_ptx::Type;

/// Every narrower format fits in an f64, so operands are widened and only the result is rounded.
#[inline(always)]
pub fn apply(operation: Operation, [a, b, c, _]: [u64; 4], way: Way) -> u64 {
    let Operation { function, ty, rounding, .. } = operation;
    let [a_bits, b_bits, c_bits] = [read(operation, a), read(operation, b), read(operation, c)];
    let operands @ [a, b, _] = [value(ty, a_bits), value(ty, b_bits), value(ty, c_bits)];
    let sign = 1 << (ty.bits() - 1);
    let result = match function {
        Function::Compare(relation) => return relation.holds(a, b),
        Function::Test(class) => return belongs(class, a, flush(ty, a_bits) != a_bits).into(),
        Function::CopySign => return a_bits & sign | b_bits & !sign,
        Function::Tf32 => return tf32(a_bits, a, rounding),
        Function::Absolute | Function::Negate if a.is_nan() => nan(ty),
        Function::Absolute => a_bits & !sign,
        Function::Negate => a_bits ^ sign,
        Function::Minimum { nan_wins } | Function::Maximum { nan_wins } => {
            // Zero with a sign counts as less than zero without.
            let (prefers_b, of_equals) = match function {
                Function::Minimum { .. } => (b < a, a_bits | b_bits),
                _ => (b > a, a_bits & b_bits),
            };
            let is_nan = if nan_wins { a.is_nan() | b.is_nan() } else { a.is_nan() & b.is_nan() };
            let chosen = if prefers_b | a.is_nan() { b_bits } else { a_bits };
            let chosen = if a == b { of_equals } else { chosen };
            if is_nan { nan(ty) } else { chosen }
        }
        _ if way == Way::Exact => rounded(operation, operands),
        _ => {
            let result = native::rounded(operation, operands);
            // A clamp would hide the doubt.
            if operation.clamp == Clamp::Saturate && value(ty, result).is_nan() {
                return result;
            }
            result
        }
    };
    finish(operation, result)
}

#[inline(always)]
fn read(Operation { ty, flush: flushes, .. }: Operation, bits: u64) -> u64 {
    match (flushes, ty) {
        (false, _) => ty.extend(bits),
        // Only the rough reciprocals flush an f64, and they read just its upper half.
        (true, Type::F64) => flush(ty, bits >> 32 << 32),
        (true, _) => flush(ty, bits),
    }
}

/// The functions whose result has to be rounded.
fn rounded(operation: Operation, [a, b, c]: [f64; 3]) -> u64 {
    let Operation { function, ty, rounding, .. } = operation;
    let sign = 1 << (ty.bits() - 1);
    let round = |value| encode(value, ty, rounding);
    let round_exact = |exact: Exact| {
        // What would be subnormal at full precision is flushed, even if it would round up to normal.
        let doubled = || value(ty, exact.doubled().round(ty, rounding)).abs();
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
    match function {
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
        _ => unreachable!("the decoder gives {function:?} no float type"),
    }
}

#[inline(always)]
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

#[inline(always)]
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

/// Applies `.ftz` and the clamp to a result.
#[inline(always)]
pub fn finish(Operation { ty, flush: flushes, clamp, .. }: Operation, bits: u64) -> u64 {
    let bits = if flushes { flush(ty, bits) } else { bits };
    let value = value(ty, bits);
    match clamp {
        Clamp::Saturate if value > 1.0 => encode(1.0, ty, Rounding::Nearest),
        Clamp::Saturate if value.is_nan() => 0,
        Clamp::Saturate | Clamp::Positive if value <= 0.0 => 0,
        Clamp::Finite if value.is_infinite() => bits - 1,
        _ => bits,
    }
}
