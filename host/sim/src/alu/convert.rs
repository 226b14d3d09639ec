//! `cvt`, between any two types.

use super::exact::format;
use super::formats::{ROUNDER, encode, flush, value};
use super::{Clamp, Exact, Function, Operation, Rounding, float};
use warplab_ptx::Type;

#[inline(always)]
pub fn convert(operation: Operation, from: Type, whole: bool, bits: u64) -> u64 {
    if from.is_float() {
        from_float(operation, from, whole, bits)
    } else if operation.ty.is_float() || operation.clamp == Clamp::Saturate {
        from_integer(operation, from, bits)
    } else {
        operation.ty.extend(from.extend(bits))
    }
}

#[inline(always)]
fn from_integer(
    operation @ Operation { ty, rounding, .. }: Operation,
    from: Type,
    bits: u64,
) -> u64 {
    let bits = from.extend(bits);
    let whole = if from.is_signed() { i128::from(bits as i64) } else { bits.into() };
    let rounded = match (ty, rounding, from.is_signed()) {
        (Type::F32, Rounding::Nearest, true) => (bits as i64 as f32).to_bits().into(),
        (Type::F32, Rounding::Nearest, false) => (bits as f32).to_bits().into(),
        (Type::F64, Rounding::Nearest, true) => (bits as i64 as f64).to_bits(),
        (Type::F64, Rounding::Nearest, false) => (bits as f64).to_bits(),
        _ if ty.is_float() => Exact::whole(whole).round(ty, rounding),
        _ => return whole.clamp(range(ty).0, range(ty).1) as u64,
    };
    float::finish(operation, rounded)
}

#[inline(always)]
fn from_float(operation: Operation, from: Type, whole: bool, bits: u64) -> u64 {
    let Operation { ty, rounding, flush: flushes, .. } = operation;
    // Here `.ftz` is about f32 alone, on either side.
    let value = value(from, if flushes && from == Type::F32 { flush(from, bits) } else { bits });
    let value = match rounding {
        _ if !whole => value,
        Rounding::Nearest => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    if (from, ty) == (Type::Bf16, Type::F32) && value.is_nan() {
        bits << 16
    } else if from == Type::F64 && ty.is_float() && value.is_nan() {
        // Unlike arithmetic, this keeps a NaN's sign and as much of its payload as fits.
        let payload = (bits | 1 << 51) << 12 >> (64 - format(ty).0);
        encode(f64::INFINITY.copysign(value), ty, Rounding::Nearest) | payload
    } else if ty.is_float() {
        let operation = Operation { flush: flushes && ty == Type::F32, ..operation };
        // Within one type there is nothing left to round.
        let rounding = if from == ty { Rounding::Nearest } else { rounding };
        float::finish(operation, encode(value, ty, rounding))
    } else if value.is_nan() {
        if from == Type::F64 || ty.bits() == 64 { ty.extend(1 << (ty.bits() - 1)) } else { 0 }
    } else if ty.bits() == 64 {
        if ty.is_signed() { value as i64 as u64 } else { value as u64 }
    } else {
        let clamped = value.clamp(range(ty).0 as f64, range(ty).1 as f64);
        ty.extend((clamped + ROUNDER).to_bits())
    }
}

pub fn convert_fp8(
    operation @ Operation { function, ty, rounding, .. }: Operation,
    bits: u64,
) -> u64 {
    match function {
        Function::FromFp8(from) => {
            float::finish(operation, encode(from.value(bits as u8), ty, rounding))
        }
        _ if operation.clamp == Clamp::Positive && ty.value(bits) <= 0.0 => 0,
        Function::ToFp8(to) => to.encode(ty.value(bits)).into(),
        _ => unreachable!("{function:?} has nothing to do with fp8"),
    }
}

/// The least and the greatest value of an integer type.
#[inline(always)]
fn range(ty: Type) -> (i128, i128) {
    let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
    (least, least + (1 << ty.bits()) - 1)
}
