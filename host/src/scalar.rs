//! The types that an element can have, and how a value moves from one to another.

use std::fmt;

use half::{bf16, f16};
pub use warplab_runtime::raw::Element;

/// A value of any element type, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
        }
    }
}

/// A type that a kernel's buffer can hold: an integer of 8 to 64 bits, `f16`, `bf16`, `f32` or `f64`.
pub trait Scalar: Stored {}

impl<T: Stored> Scalar for T {}

/// What [`Scalar`] hides from the library's users.
pub trait Stored: bytemuck::Pod + Send + Sync + fmt::Debug {
    const ELEMENT: Element;

    fn to_number(self) -> Number;

    /// Rounds to the nearest float, but gives `None` where the value would wrap, lose its
    /// fraction or turn infinite.
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty: $element:ident),*) => {$(
        impl Stored for $type {
            const ELEMENT: Element = Element::$element;

            fn to_number(self) -> Number {
                Number::Whole(self.into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                match number {
                    Number::Whole(value) => value.try_into().ok(),
                    Number::Real(value) if value.fract() == 0.0 => (value as i128).try_into().ok(),
                    Number::Real(_) => None,
                }
            }
        }
    )*};
}
integers!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64);

macro_rules! floats {
    ($($type:ty: $element:ident = $round:expr),*) => {$(
        impl Stored for $type {
            const ELEMENT: Element = Element::$element;

            #[inline]
            fn to_number(self) -> Number {
                Number::Real(self.into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                let exact = number.to_f64();
                let rounded: Self = $round(exact);
                (rounded.is_finite() || !exact.is_finite()).then_some(rounded)
            }
        }
    )*};
}
floats!(
    f16: F16 = |value| f16::from_f32(rounded_to_odd(value)),
    bf16: Bf16 = |value| bf16::from_f32(rounded_to_odd(value)),
    f32: F32 = |value| value as f32,
    f64: F64 = std::convert::identity
);

/// Rounding to the nearest f32 can land on a tie of a narrower type, which then goes the wrong way.
/// This keeps in the last bit that something was lost, so rounding it again is as good as once.
#[inline]
fn rounded_to_odd(exact: f64) -> f32 {
    let near = exact as f32;
    let is_inexact = f64::from(near) != exact && !exact.is_nan();
    let towards_zero = near.to_bits() - u32::from(f64::from(near).abs() > exact.abs());
    f32::from_bits(towards_zero | u32::from(is_inexact))
}

/// Evaluates `$body` with `$T` standing for the Rust type of an [`Element`].
#[rustfmt::skip]
macro_rules! with_type {
    ($element:expr, $T:ident => $body:expr) => {
        match $element {
            $crate::scalar::Element::U8 => { type $T = u8; $body }
            $crate::scalar::Element::I8 => { type $T = i8; $body }
            $crate::scalar::Element::U16 => { type $T = u16; $body }
            $crate::scalar::Element::I16 => { type $T = i16; $body }
            $crate::scalar::Element::U32 => { type $T = u32; $body }
            $crate::scalar::Element::I32 => { type $T = i32; $body }
            $crate::scalar::Element::U64 => { type $T = u64; $body }
            $crate::scalar::Element::I64 => { type $T = i64; $body }
            $crate::scalar::Element::F16 => { type $T = half::f16; $body }
            $crate::scalar::Element::Bf16 => { type $T = half::bf16; $body }
            $crate::scalar::Element::F32 => { type $T = f32; $body }
            $crate::scalar::Element::F64 => { type $T = f64; $body }
        }
    };
}
pub(crate) use with_type;

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries each tie between two neighbours, and the f64 on either side of it.
    fn rounds_once<T: Stored>(from_bits: fn(u16) -> T, infinity: u16) {
        let value = |bits| from_bits(bits).to_number().to_f64();
        for (low, sign) in (0..infinity - 1).flat_map(|low| [(low, 1.0), (low, -1.0)]) {
            let tie = value(low).midpoint(value(low + 1));
            for (exact, bits) in
                [(tie.next_down(), low), (tie, low + low % 2), (tie.next_up(), low + 1)]
            {
                let rounded = T::from_number(Number::Real(sign * exact)).unwrap();
                assert_eq!(rounded.to_number().to_f64().to_bits(), (sign * value(bits)).to_bits());
            }
        }
        assert!(T::from_number(Number::Real(1e300)).is_none());
    }

    #[test]
    fn a_16_bit_float_is_rounded_once() {
        rounds_once(f16::from_bits, f16::INFINITY.to_bits());
        rounds_once(bf16::from_bits, bf16::INFINITY.to_bits());
    }
}
