//! Has the CPU's own floating point find a result, which takes a vector instruction or a few.
//!
//! It defines nothing. It gives the bits of the exact way, or else NaN to say that it is in doubt,
//! and then that way is taken. A test holds the two together.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, PI, SQRT_2};

use warplab_ptx::Type;

use super::exact::{Rounding, format};
use super::formats::{ROUNDER, encode, nan, power_of_two, value};
use super::{Function, Operation};

const DOUBT: f64 = f64::NAN;

/// The functions of `float::rounded`.
#[inline(always)]
pub fn rounded(operation: Operation, operands @ [a, b, c]: [f64; 3]) -> u64 {
    let Operation { function, ty, rounding, flush, .. } = operation;
    // An f64 has over twice the bits of the other types, so that rounding twice does no harm here.
    let result = match function {
        _ if rounding != Rounding::Nearest => directed(operation, operands),
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::MultiplyAdd => multiply_add(ty, a, b, c),
        Function::DivideRoughly if b.abs() > power_of_two(126) => DOUBT,
        Function::Divide | Function::DivideRoughly => quotient(ty, a, b),
        Function::Reciprocal => quotient(ty, 1.0, a),
        Function::SquareRoot if ty == Type::F32 => (a as f32).sqrt().into(),
        Function::SquareRoot => a.sqrt(),
        Function::ReciprocalRoot => 1.0 / a.sqrt(),
        Function::Sine => approximate(ty, sine(a, 0.0)),
        Function::Cosine => approximate(ty, sine(a, 0.5)),
        Function::Log2 => approximate(ty, log2(a)),
        Function::Exp2 => approximate(ty, exp2(a)),
        Function::Tanh => approximate(ty, tanh(a)),
        _ => DOUBT,
    };
    let bits = match ty {
        Type::F32 => (result as f32).to_bits().into(),
        Type::F64 => result.to_bits(),
        _ => encode(result, ty, Rounding::Nearest),
    };
    // It may have been subnormal before it was rounded.
    let is_borderline = flush && value(ty, bits).abs() == power_of_two(format(ty).1);
    if is_borderline { nan(ty) } else { bits }
}

#[inline(always)]
fn quotient(ty: Type, a: f64, b: f64) -> f64 {
    if ty == Type::F32 { (a as f32 / b as f32).into() } else { a / b }
}

#[inline(always)]
fn multiply_add(ty: Type, a: f64, b: f64, c: f64) -> f64 {
    match ty {
        Type::F64 => a.mul_add(b, c),
        Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        // The product may be half way between two results, and `c` too small to show that it tips it.
        Type::Bf16 if (a * b + c == a * b) & (c != 0.0) => DOUBT,
        _ => a * b + c,
    }
}

/// Rounds to the nearest f32, and takes one step if that went the wrong way.
#[inline(always)]
fn directed(Operation { function, ty, rounding, .. }: Operation, [a, b, c]: [f64; 3]) -> f64 {
    let (x, y) = match (function, ty) {
        (Function::Add, Type::F32) => (a, b),
        (Function::Subtract, Type::F32) => (a, -b),
        (Function::Multiply, Type::F32) => (a * b, -0.0),
        (Function::MultiplyAdd, Type::F32) => (a * b, c),
        _ => return DOUBT,
    };
    // Knuth's TwoSum finds what the sum has lost.
    let sum = x + y;
    let lost = (x - (sum - (sum - x))) + (y - (sum - x));
    let nearest = sum as f32;
    let shortfall = (sum - f64::from(nearest)) + lost;
    let (is_too_large, is_too_small) = (shortfall * sum < 0.0, shortfall * sum > 0.0);
    let goes_outward = match rounding {
        Rounding::Down => sum < 0.0,
        Rounding::Up => sum > 0.0,
        Rounding::TowardZero => false,
        _ => return DOUBT,
    };
    let bits = (nearest.to_bits() + u32::from(goes_outward & is_too_small))
        .wrapping_sub(u32::from(!goes_outward & is_too_large));
    // Zero has another sign only when rounding down.
    let is_sure = (rounding != Rounding::Down || sum != 0.0) & nearest.is_finite();
    if is_sure { f32::from_bits(bits).into() } else { DOUBT }
}

/// The series below are good to this share of their value.
const TOLERANCE: f64 = power_of_two(-42);

/// Keeps a value only if all those within the tolerance round alike.
#[inline(always)]
fn approximate(ty: Type, value: f64) -> f64 {
    let [low, high] = [value * (1.0 - TOLERANCE), value * (1.0 + TOLERANCE)];
    let is_sure = match ty {
        Type::F64 => false,
        Type::F32 => low as f32 == high as f32,
        _ => encode(low, ty, Rounding::Nearest) == encode(high, ty, Rounding::Nearest),
    };
    if is_sure { low } else { DOUBT }
}

/// With the coefficient of the lowest power first. Even and odd powers are summed side by side.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let mut sums = [0.0; 2];
    for power in (0..N).rev() {
        let sum = &mut sums[power % 2];
        *sum = if power + 2 < N {
            f64::mul_add(*sum, x * x, coefficients[power])
        } else {
            coefficients[power]
        };
    }
    sums[1].mul_add(x, sums[0])
}

/// The coefficients of a Taylor series: 1 / 1!, and then that of every `step`-th factorial.
const fn inverse_factorials<const N: usize>(step: usize) -> [f64; N] {
    let (mut all, mut factorial, mut n) = ([0.0; N], 1.0, 0);
    while n < N * step {
        factorial *= (n + 1) as f64;
        if n % step == 0 {
            all[n / step] = 1.0 / factorial;
        }
        n += 1;
    }
    all
}

/// Splits 2^x into a power of two and a factor, from which it takes 1.
#[inline(always)]
fn exp2_in_parts(x: f64) -> (f64, f64) {
    let x = x.clamp(-200.0, 200.0);
    let whole = x + ROUNDER;
    let rest = (x - (whole - ROUNDER)) * LN_2;
    let power = f64::from_bits(whole.to_bits().wrapping_add(1023) << 52);
    (power, rest * polynomial(const { inverse_factorials::<11>(1) }, rest))
}

#[inline(always)]
fn exp2(x: f64) -> f64 {
    let (power, excess) = exp2_in_parts(x);
    power * (1.0 + excess)
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let (power, excess) = exp2_in_parts(2.0 * LOG2_E * x.abs());
    let grown = power.mul_add(excess, power - 1.0);
    (grown / (grown + 2.0)).copysign(x)
}

/// Of x and so many half turns.
#[inline(always)]
fn sine(x: f64, half_turns: f64) -> f64 {
    /// What an f64 leaves out of π.
    const REST_OF_PI: f64 = 1.224_646_799_147_353_2e-16;
    let whole = x.mul_add(FRAC_1_PI, half_turns) + ROUNDER;
    let back = half_turns - (whole - ROUNDER);
    let rest = back.mul_add(REST_OF_PI, back.mul_add(PI, x));
    let sine = rest * polynomial(const { inverse_factorials::<10>(2) }, -rest * rest);
    let sine = f64::from_bits(sine.to_bits() ^ whole.to_bits() << 63);
    let sine = if half_turns == 0.0 && x == 0.0 { x } else { sine };
    if x.abs() < power_of_two(20) { sine } else { DOUBT }
}

/// From the series of the inverse hyperbolic tangent.
#[inline(always)]
fn log2(x: f64) -> f64 {
    // x is 2^exponent times a mantissa between √½ and √2.
    let exponent = (x * SQRT_2).to_bits() >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(exponent.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(ROUNDER.to_bits() + exponent) - (ROUNDER + 1023.0);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let inverse_odds = [
        1.0,
        1.0 / 3.0,
        1.0 / 5.0,
        1.0 / 7.0,
        1.0 / 9.0,
        1.0 / 11.0,
        1.0 / 13.0,
        1.0 / 15.0,
        1.0 / 17.0,
    ];
    let log = (2.0 * LOG2_E * ratio).mul_add(polynomial(inverse_odds, ratio * ratio), exponent);
    if (x > 0.0) & (x < f64::INFINITY) { log } else { DOUBT }
}

/// Of integers, rounded toward zero. All bits set stand for doubt, as they do for a division by zero.
#[inline(always)]
pub fn divided(Operation { function, ty, .. }: Operation, [a, b]: [u64; 2]) -> u64 {
    let (x, y) = (ty.extend(a), ty.extend(b));
    let to_float = |whole: u64| f64::from_bits(ROUNDER.to_bits().wrapping_add(whole)) - ROUNDER;
    let quotient = (to_float(x) / to_float(y)).trunc();
    let result = match function {
        Function::Divide => quotient,
        _ => to_float(x) - quotient * to_float(y),
    };
    let fits = ty.bits() <= 32 || (x | y) >> 50 == 0;
    let result = (result + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits());
    if fits & (y != 0) { result } else { u64::MAX }
}
