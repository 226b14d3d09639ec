//! Integer and bit operations.

use super::{Clamp, Function, Operation};
use warplab_ptx::Type;

#[inline(always)]
pub fn apply(operation: Operation, [a, b, c, d]: [u64; 4]) -> u64 {
    let ty = operation.ty;
    let (x, y) = (ty.extend(a), ty.extend(b));
    let wide = |value: u64| if ty.is_signed() { i128::from(value as i64) } else { value.into() };
    let bits = u64::from(ty.bits());
    let saturates = operation.clamp == Clamp::Saturate;
    // Only s32 saturates.
    let add = |p: u64, q: u64| match saturates {
        true => (p as i32).saturating_add(q as i32) as u64,
        false => p.wrapping_add(q),
    };
    match operation.function {
        Function::Add => add(a, b),
        Function::Subtract if saturates => (a as i32).saturating_sub(b as i32) as u64,
        Function::Subtract => a.wrapping_sub(b),
        Function::Multiply => a.wrapping_mul(b),
        Function::MultiplyAdd => a.wrapping_mul(b).wrapping_add(c),
        Function::MultiplyHigh if bits < 64 => add(x.wrapping_mul(y) >> bits, c),
        Function::MultiplyHigh => add((wide(x).wrapping_mul(wide(y)) >> bits) as u64, c),
        Function::MultiplyWide => x.wrapping_mul(y).wrapping_add(c),
        Function::Multiply24 { high } => {
            let narrow = |value| extract(ty, value, 0, 24);
            add(narrow(a).wrapping_mul(narrow(b)) >> if high { 16 } else { 0 }, c)
        }
        // PTX leaves division by zero to the machine. This is what an H100 gives.
        Function::Divide | Function::Remainder if y == 0 => u64::MAX,
        Function::Divide if ty.is_signed() => (x as i64).wrapping_div(y as i64) as u64,
        Function::Divide => x / y,
        Function::Remainder if ty.is_signed() => (x as i64).wrapping_rem(y as i64) as u64,
        Function::Remainder => x % y,
        Function::Absolute => (x as i64).unsigned_abs(),
        Function::Negate => a.wrapping_neg(),
        Function::Minimum { .. } if ty.is_signed() => (x as i64).min(y as i64) as u64,
        Function::Maximum { .. } if ty.is_signed() => (x as i64).max(y as i64) as u64,
        Function::Minimum { .. } => x.min(y),
        Function::Maximum { .. } => x.max(y),
        Function::Distance => (wide(x).abs_diff(wide(y)) as u64).wrapping_add(c),
        Function::Carry => {
            let sum = low(a.wrapping_add(b).wrapping_add(c & 1), bits);
            (a & b | (a | b) & !sum) >> (bits - 1) & 1
        }
        Function::Dot { parts, first, b_signed } => {
            let width = 32 / u64::from(parts);
            let b_type = if b_signed { Type::S32 } else { Type::U32 };
            let mut sum = c;
            for i in 0..parts.into() {
                let byte = extract(b_type, b, 8 * (i + u64::from(first)), 8);
                sum = sum.wrapping_add(extract(ty, a, i * width, width).wrapping_mul(byte));
            }
            sum
        }
        Function::Compare(relation) => match ty {
            Type::S32 => relation.holds(a as i32, b as i32),
            Type::U32 => relation.holds(a as u32, b as u32),
            _ if ty.is_signed() => relation.holds(x as i64, y as i64),
            _ => relation.holds(x, y),
        },
        Function::And => a & b,
        Function::Or => a | b,
        Function::Xor => a ^ b,
        Function::Not => !a,
        // In 32 bits, twice as many lanes fit in one of the CPU's vectors.
        Function::ShiftLeft if bits <= 32 => (a as u32).unbounded_shl(b as u32).into(),
        Function::ShiftRight if ty == Type::S32 => (a as i32).unbounded_shr(b as u32) as u64,
        Function::ShiftRight if ty == Type::U32 => (a as u32).unbounded_shr(b as u32).into(),
        Function::ShiftLeft => a.unbounded_shl(b as u32),
        Function::ShiftRight if ty.is_signed() => (x as i64).unbounded_shr(b as u32) as u64,
        Function::ShiftRight => x.unbounded_shr(b as u32),
        Function::Increment => u64::from(x < y) * x.wrapping_add(1),
        Function::Decrement => x.wrapping_sub(1).min(y),
        Function::CompareAndSwap if x == y => c,
        Function::CompareAndSwap => a,
        function => bit_fields(function, ty, [a, b, c, d]),
    }
}

#[inline(always)]
fn bit_fields(function: Function, ty: Type, [a, b, c, d]: [u64; 4]) -> u64 {
    let bits = u64::from(ty.bits());
    let amount = |value: u64, wrap| if wrap { value & 31 } else { low(value, 32).min(32) };
    // PTX keeps 8 bits of a field's position and length. For 64-bit values an H100 keeps them all.
    let kept = if bits == 64 { 32 } else { 8 };
    let [b_field, c_field, d_field] = [low(b, kept), low(c, kept), low(d, kept)];
    match function {
        Function::Logic3 => {
            let mut result = 0;
            for row in 0..8 {
                let side =
                    |value: u64, bit| if row & bit != 0 { value as u32 } else { !value as u32 };
                result |=
                    side(a, 4) & side(b, 2) & side(c, 1) & (d as u32 >> row & 1).wrapping_neg();
            }
            result.into()
        }
        Function::Funnel { left, wrap } => {
            let amount = amount(c, wrap) as u32;
            let down = if left { 32 - amount } else { amount };
            ((a as u32).unbounded_shr(down) | (b as u32).unbounded_shl(32 - down)).into()
        }
        Function::CountOnes => low(a, bits).count_ones().into(),
        Function::LeadingZeros => u64::from(low(a, bits).leading_zeros()) + bits - 64,
        Function::HighestBit { as_shift } => {
            let x = ty.extend(a);
            let magnitude = if ty.is_signed() && (x as i64) < 0 { !x } else { x };
            let position = magnitude.checked_ilog2().map(u64::from);
            position
                .map_or(u64::MAX, |position| if as_shift { bits - 1 - position } else { position })
        }
        Function::NthBit => {
            let (base, n) = (b & 31, c as i32);
            let set = |position: &u64| a >> position & 1 != 0;
            let found = match n {
                0 => Some(base).filter(set),
                1.. => (base..32).filter(set).nth(n as usize - 1),
                _ => (0..=base).rev().filter(set).nth(n.unsigned_abs() as usize - 1),
            };
            found.unwrap_or(u64::MAX)
        }
        Function::ReverseBits => a.reverse_bits() >> (64 - bits),
        Function::ExtractBits => extract(ty, a, b_field, c_field),
        Function::InsertBits if bits == 32 => {
            let field = (!u32::MAX.unbounded_shl(d_field as u32)).unbounded_shl(c_field as u32);
            (b as u32 & !field | (a as u32).unbounded_shl(c_field as u32) & field).into()
        }
        Function::InsertBits => {
            let field = low(u64::MAX, d_field).unbounded_shl(c_field as u32);
            b & !field | a.unbounded_shl(c_field as u32) & field
        }
        Function::BitMask { wrap } => low(u64::MAX, amount(b, wrap)) << amount(a, wrap),
        Function::ExtendBits { wrap } => extract(ty, a, 0, amount(b, wrap)),
        Function::PermuteBytes => {
            let mut result = 0;
            for i in 0..4 {
                let selector = c as u32 >> (4 * i);
                let word = if selector & 4 != 0 { b as u32 } else { a as u32 };
                let on_top = (word << (24 - 8 * (selector & 3))) as i32;
                let on_top = if selector & 8 != 0 { on_top >> 31 } else { on_top };
                result |= (on_top as u32) >> 24 << (8 * i);
            }
            result.into()
        }
        Function::Pack => {
            ((d << bits | low(c, bits)) << bits | low(b, bits)) << bits | low(a, bits)
        }
        _ => unreachable!("the decoder gives {function:?} no integer type"),
    }
}

#[inline(always)]
fn low(value: u64, bits: u64) -> u64 {
    value & !u64::MAX.unbounded_shl(bits as u32)
}

/// A field of bits, extended with its sign if the type has one.
#[inline(always)]
fn extract(ty: Type, value: u64, start: u64, length: u64) -> u64 {
    let spare = 64 - length.min(64) as u32;
    if ty.bits() == 32 {
        let (start, spare) = (start as u32, 32 - (length as u32).min(32));
        match ty.is_signed() {
            true => {
                (value as i32).unbounded_shr(start).unbounded_shl(spare).unbounded_shr(spare) as u64
            }
            false => ((value as u32).unbounded_shr(start) & u32::MAX.unbounded_shr(spare)).into(),
        }
    } else if ty.is_signed() {
        let field = (ty.extend(value) as i64).unbounded_shr(start as u32);
        field.unbounded_shl(spare).unbounded_shr(spare) as u64
    } else {
        low(ty.extend(value).unbounded_shr(start as u32), length)
    }
}
