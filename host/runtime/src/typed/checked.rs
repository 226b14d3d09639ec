//! Arithmetic for the sides of shapes, in which an overflow is an error of the launch and no panic.
#![allow(missing_docs, reason = "each method is named after its operator")]

/// Each gives None where the operator would panic.
pub trait Checked: Sized {
    fn add(self, other: Self) -> Option<Self>;
    fn sub(self, other: Self) -> Option<Self>;
    fn mul(self, other: Self) -> Option<Self>;
    fn div(self, other: Self) -> Option<Self>;
    fn rem(self, other: Self) -> Option<Self>;
}

/// The same for what only integers have. Rounding up is for unsigned ones, as in `core`.
pub trait CheckedInteger: Checked + Copy {
    fn shl(self, bits: impl TryInto<u32>) -> Option<Self>;
    fn shr(self, bits: impl TryInto<u32>) -> Option<Self>;
    fn pow(self, exponent: u32) -> Option<Self>;
    fn div_ceil(self, other: Self) -> Option<Self>;

    fn next_multiple_of(self, other: Self) -> Option<Self> {
        self.div_ceil(other)?.mul(other)
    }
}

macro_rules! checked {
    ($($type:ty)*: $operations:tt) => { $(checked!(@one $type: $operations);)* };
    (@one $type:ty: { $($name:ident: $operation:expr,)* }) => {
        impl Checked for $type {$(
            #[inline]
            fn $name(self, other: Self) -> Option<Self> {
                $operation(self, other)
            }
        )*}
    };
}

checked!(f32 f64: {
    add: |a, b| Some(a + b),
    sub: |a, b| Some(a - b),
    mul: |a, b| Some(a * b),
    div: |a, b| Some(a / b),
    rem: |a, b| Some(a % b),
});

macro_rules! integers {
    ($($type:ty)*) => {$(
        checked!($type: {
            add: Self::checked_add,
            sub: Self::checked_sub,
            mul: Self::checked_mul,
            div: Self::checked_div,
            rem: Self::checked_rem,
        });

        impl CheckedInteger for $type {
            fn shl(self, bits: impl TryInto<u32>) -> Option<Self> {
                self.checked_shl(bits.try_into().ok()?)
            }

            fn shr(self, bits: impl TryInto<u32>) -> Option<Self> {
                self.checked_shr(bits.try_into().ok()?)
            }

            fn pow(self, exponent: u32) -> Option<Self> {
                self.checked_pow(exponent)
            }

            #[inline]
            fn div_ceil(self, other: Self) -> Option<Self> {
                Some(self.checked_div(other)? + Self::from(self % other != 0))
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
