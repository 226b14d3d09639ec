//! `cvt`, between any two types.

use super::exact::format;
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

fn from_integer(operation: Operation, from: Type, bits: u64) -> u64 {
    let bits = from.extend(bits);
    let value = if from.is_signed() { i128::from(bits as i64) } else { bits.into() };
    if operation.ty.is_float() {
        float::finish(operation, Exact::whole(value).round(operation.ty, operation.rounding))
    } else {
        saturate(value, operation.ty)
    }
}

fn from_float(operation: Operation, from: Type, whole: bool, bits: u64) -> u64 {
    let Operation { ty, rounding, flush, .. } = operation;
    // Here `.ftz` is about f32 alone, on either side.
    let value =
        from.value(if flush && from == Type::F32 { float::flush(from, bits) } else { bits });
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
        let fraction_bits = format(ty).0;
        let payload = (bits | 1 << 51) << 12 >> (64 - fraction_bits);
        float::encode(f64::INFINITY.copysign(value), ty, rounding) | payload
    } else if ty.is_float() {
        let operation = Operation { flush: flush && ty == Type::F32, ..operation };
        float::finish(operation, float::encode(value, ty, rounding))
    } else if value.is_nan() && (from == Type::F64 || ty.bits() == 64) {
        ty.extend(1 << (ty.bits() - 1))
    } else {
        saturate(value as i128, ty)
    }
}

pub fn convert_fp8(
    operation @ Operation { function, ty, rounding, .. }: Operation,
    bits: u64,
) -> u64 {
    match function {
        Function::FromFp8(from) => {
            float::finish(operation, float::encode(from.value(bits as u8), ty, rounding))
        }
        _ if operation.clamp == Clamp::Positive && ty.value(bits) <= 0.0 => 0,
        Function::ToFp8(to) => to.encode(ty.value(bits)).into(),
        _ => unreachable!("{function:?} has nothing to do with fp8"),
    }
}

fn saturate(value: i128, ty: Type) -> u64 {
    let least = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
    value.clamp(least, least + (1 << ty.bits()) - 1) as u64
}
