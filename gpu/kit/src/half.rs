//! Arithmetic on 16-bit floats and their pairs. Each result is rounded once, to nearest.
//!
//! `F16` has instructions of its own. `Bf16` has none on sm_75, so it goes by way of `f32`, which has
//! so many more bits that rounding twice gives what rounding once would.

use core::cmp::Ordering;
use core::fmt;
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use bytemuck::{cast, Pod, Zeroable};

use crate::raw::float::{half, half_pair, mul_add_to_odd};
use crate::raw::{Bf16, Stored, F16};

const SIGN: u16 = 0x8000;

macro_rules! halves {
    ($($half:ident $pair:ident),*) => {$(
        impl $half {
            /// Rounds to nearest, ties to even.
            #[inline(always)]
            pub fn from_f32(value: f32) -> Self {
                Stored::from_f32(value)
            }

            /// Exactly.
            #[inline(always)]
            pub fn to_f32(self) -> f32 {
                Stored::to_f32(self)
            }

            /// Without its sign.
            #[inline(always)]
            pub fn abs(self) -> Self {
                cast(cast::<_, u16>(self) & !SIGN)
            }

            /// The lesser, or the one that is not NaN.
            #[inline(always)]
            pub fn min(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().min(other.to_f32()))
            }

            /// The greater, or the one that is not NaN.
            #[inline(always)]
            pub fn max(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().max(other.to_f32()))
            }
        }

        impl Neg for $half {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                cast(cast::<_, u16>(self) ^ SIGN)
            }
        }

        impl PartialEq for $half {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $half {
            #[inline(always)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl Default for $half {
            #[inline(always)]
            fn default() -> Self {
                Self::zeroed()
            }
        }

        impl From<$half> for f32 {
            #[inline(always)]
            fn from(value: $half) -> f32 {
                value.to_f32()
            }
        }

        impl fmt::Debug for $half {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        #[doc = concat!("Two [`", stringify!($half), "`] in one register. Arithmetic is on each by itself.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align(4))]
        pub struct $pair(pub [$half; 2]);

        // SAFETY: it is two `u16`, with no padding.
        unsafe impl Zeroable for $pair {}
        // SAFETY: as above.
        unsafe impl Pod for $pair {}

        impl $pair {
            /// The same value twice.
            #[inline(always)]
            pub fn splat(value: $half) -> Self {
                Self([value; 2])
            }

            /// Rounds each to nearest, ties to even.
            #[inline(always)]
            pub fn from_f32([a, b]: [f32; 2]) -> Self {
                Self([$half::from_f32(a), $half::from_f32(b)])
            }

            /// Exactly.
            #[inline(always)]
            pub fn to_f32(self) -> [f32; 2] {
                [self.0[0].to_f32(), self.0[1].to_f32()]
            }

            /// Without their signs.
            #[inline(always)]
            pub fn abs(self) -> Self {
                Self([self.0[0].abs(), self.0[1].abs()])
            }

            /// The lesser in each place.
            #[inline(always)]
            pub fn min(self, other: Self) -> Self {
                self.zip(other, $half::min)
            }

            /// The greater in each place.
            #[inline(always)]
            pub fn max(self, other: Self) -> Self {
                self.zip(other, $half::max)
            }

            #[inline(always)]
            fn zip(self, other: Self, operation: impl Fn($half, $half) -> $half) -> Self {
                Self([operation(self.0[0], other.0[0]), operation(self.0[1], other.0[1])])
            }
        }

        impl Neg for $pair {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self([-self.0[0], -self.0[1]])
            }
        }
    )*};
}
halves!(F16 F16x2, Bf16 Bf16x2);

/// An operator and its assignment, for each type by one of three ways.
macro_rules! operators {
    ($($trait:ident $name:ident, $assign_trait:ident $assign:ident: $($type:ident $way:tt),*;)*) => {$($(
        impl $trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                operators!(@$way $name, self, other)
            }
        }

        impl $assign_trait for $type {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.$name(other);
            }
        }
    )*)*};
    (@widened $name:ident, $a:ident, $b:ident) => { Self::from_f32($a.to_f32().$name($b.to_f32())) };
    (@each $name:ident, $a:ident, $b:ident) => { $a.zip($b, |a, b| a.$name(b)) };
    (@$instructions:ident $name:ident, $a:ident, $b:ident) => { cast($instructions::$name(cast($a), cast($b))) };
}

operators! {
    Add add, AddAssign add_assign: F16 half, F16x2 half_pair, Bf16 widened, Bf16x2 each;
    Sub sub, SubAssign sub_assign: F16 half, F16x2 half_pair, Bf16 widened, Bf16x2 each;
    Mul mul, MulAssign mul_assign: F16 half, F16x2 half_pair, Bf16 widened, Bf16x2 each;
    Div div, DivAssign div_assign: F16 widened, F16x2 each, Bf16 widened, Bf16x2 each;
}

macro_rules! fused {
    ($($type:ident: |$a:pat_param, $b:pat_param, $c:pat_param| $result:expr;)*) => {$(
        impl $type {
            /// `self * factor + term`, with one rounding.
            #[inline(always)]
            pub fn mul_add(self, factor: Self, term: Self) -> Self {
                let ($a, $b, $c) = (self, factor, term);
                $result
            }
        }
    )*};
}

fused! {
    F16: |a, b, c| cast(half::mul_add(cast(a), cast(b), cast(c)));
    F16x2: |a, b, c| cast(half_pair::mul_add(cast(a), cast(b), cast(c)));
    Bf16: |a, b, c| Self::from_f32(mul_add_to_odd(a.to_f32(), b.to_f32(), c.to_f32()));
    Bf16x2: |Self(a), Self(b), Self(c)| Self([a[0].mul_add(b[0], c[0]), a[1].mul_add(b[1], c[1])]);
}
