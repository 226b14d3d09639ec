//! What can be told of integer arithmetic on [compressed](crate::deltas) rows, with no look at the lanes.
//!
//! It defines nothing. Lane 0's result is worked out as any other, and so are the first deltas that an
//! instruction gives. This says only when it is sure to give those again. A test holds it to that.

use warplab_ptx::Type;

use super::Function::*;
use super::{Clamp, Operation, Relation};
use crate::deltas::{Compressed, Dictionary, UNIFORM};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forecast {
    /// The result has lane 0's value and these deltas.
    Deltas(u16),
    /// Its deltas are decided by those of the operands and by this number.
    DecidedBy(u64),
    Unknown,
}

impl Operation {
    /// Whether it is of the kind that indices are made with.
    pub const fn is_on_integers(self) -> bool {
        match self.function {
            Move | Select => true,
            Convert { from, .. } => !from.is_float() && !self.ty.is_float(),
            _ => !self.ty.is_float(),
        }
    }

    pub const fn takes_floats(self) -> bool {
        match self.function {
            Convert { from, .. } => from.is_float(),
            _ => !self.is_on_integers(),
        }
    }

    /// Whether [`forecast`] knows of it.
    pub const fn has_forecast(self) -> bool {
        let is_known = match self.function {
            Convert { from, .. } => from.bits() >= 32,
            Move | Select | Add | Subtract | Negate | Not | Multiply | MultiplyAdd => true,
            MultiplyWide | ShiftLeft | ShiftRight | And | Or | Xor | Compare(_) => true,
            Minimum { .. } | Maximum { .. } => true,
            _ => false,
        };
        let is_plain = self.ty.bits() >= 32 && matches!(self.clamp, Clamp::None);
        is_known && is_plain && self.is_on_integers()
    }
}

/// For an operation that has one, on rows of its own widths. `evaluate` is its definition.
#[inline(always)]
pub fn forecast(
    Operation { function, ty, .. }: Operation,
    [a, b, c]: [Compressed; 3],
    dictionary: &Dictionary,
    evaluate: impl Fn([u64; 3]) -> u64,
) -> Forecast {
    use Forecast::*;
    if a.deltas | b.deltas | c.deltas == UNIFORM {
        return Deltas(UNIFORM);
    }
    let widens = matches!(function, MultiplyWide);
    match function {
        Move => Deltas(a.deltas),
        Select if c.deltas == UNIFORM => {
            Deltas(evaluate([a.deltas.into(), b.deltas.into(), c.base]) as u16)
        }
        Add | Subtract if b.deltas == UNIFORM => Deltas(a.deltas),
        Add if a.deltas == UNIFORM => Deltas(b.deltas),
        Add | Subtract | Negate | Not => DecidedBy(0),
        Convert { from, .. } if from.bits() > ty.bits() || range(from, a, dictionary).is_some() => {
            Deltas(a.deltas)
        }
        ShiftLeft if b.deltas == UNIFORM => DecidedBy(b.base),
        Multiply | MultiplyAdd | MultiplyWide => match (a.deltas, b.deltas) {
            (UNIFORM, UNIFORM) => Deltas(c.deltas),
            (_, UNIFORM) if !widens || range(ty, a, dictionary).is_some() => DecidedBy(b.base),
            (UNIFORM, _) if !widens || range(ty, b, dictionary).is_some() => DecidedBy(a.base),
            _ => Unknown,
        },
        ShiftRight | And | Or | Xor => {
            let bits = varying_bits(a, dictionary) | varying_bits(b, dictionary);
            match (function, b.deltas) {
                _ if bits >> 31 != 0 => Unknown,
                (ShiftRight, UNIFORM) => DecidedBy(a.base & bits | b.base << 32),
                (ShiftRight, _) => Unknown,
                (And, UNIFORM) if b.base & bits == bits => Deltas(a.deltas),
                (Or | Xor, UNIFORM) if b.base & bits == 0 => Deltas(a.deltas),
                _ => DecidedBy(a.base & bits | (b.base & bits) << 32),
            }
        }
        Compare(_) | Minimum { .. } | Maximum { .. } => {
            let (Some([a_low, a_high]), Some([b_low, b_high])) =
                (range(ty, a, dictionary), range(ty, b, dictionary))
            else {
                return Unknown;
            };
            let at = |x, y| evaluate([from_order(ty, x), from_order(ty, y), 0]);
            match function {
                Compare(_) if a_high < b_low || b_high < a_low => Deltas(UNIFORM),
                // An ordering changes its answer only once between the two extremes.
                Compare(Relation(outcomes))
                    if (outcomes & Relation::LESS == 0) != (outcomes & Relation::GREATER == 0)
                        && at(a_low, b_high) == at(a_high, b_low) =>
                {
                    Deltas(UNIFORM)
                }
                Minimum { .. } | Maximum { .. } if a_high <= b_low || b_high <= a_low => {
                    let takes_a = (a_high <= b_low) == matches!(function, Minimum { .. });
                    Deltas(if takes_a { a.deltas } else { b.deltas })
                }
                _ => Unknown,
            }
        }
        _ => Unknown,
    }
}

/// Values of the type compare as these do without a sign.
#[inline(always)]
fn to_order(ty: Type, value: u64) -> u64 {
    ty.extend(value) ^ u64::from(ty.is_signed()) << 63
}

#[inline(always)]
fn from_order(ty: Type, order: u64) -> u64 {
    order ^ u64::from(ty.is_signed()) << 63
}

/// The lanes with the least delta and with the most, before they wrap round.
#[inline(always)]
fn ends(Compressed { base, deltas }: Compressed, dictionary: &Dictionary) -> [u64; 2] {
    let deltas = &dictionary[deltas];
    [base.wrapping_add_signed(deltas.least.into()), base.wrapping_add_signed(deltas.most.into())]
}

/// The lowest and the highest lane, in that order. None if they wrap round.
#[inline(always)]
fn range(ty: Type, value: Compressed, dictionary: &Dictionary) -> Option<[u64; 2]> {
    let [low, high] = ends(value, dictionary);
    let (low, high) = (to_order(ty, low), to_order(ty, high));
    if low <= high { Some([low, high]) } else { None }
}

/// All lanes have the same in the other bits.
#[inline(always)]
fn varying_bits(value: Compressed, dictionary: &Dictionary) -> u64 {
    let [low, high] = ends(value, dictionary);
    let lowest = dictionary[value.deltas].bits.trailing_zeros();
    u64::MAX.unbounded_shr((low ^ high).leading_zeros()) & u64::MAX << lowest
}
