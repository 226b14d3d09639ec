//! Arithmetic for the sides of shapes, in which an overflow is an error of the launch and no panic.

/// Each gives None where the operator would panic.
pub trait Checked: Sized {
    /// `self + other`
    fn add(self, other: Self) -> Option<Self>;
    /// `self - other`
    fn sub(self, other: Self) -> Option<Self>;
    /// `self * other`
    fn mul(self, other: Self) -> Option<Self>;
    /// `self / other`
    fn div(self, other: Self) -> Option<Self>;
    /// `self % other`
    fn rem(self, other: Self) -> Option<Self>;
    /// `self.div_ceil(other)`
    fn div_ceil(self, other: Self) -> Option<Self>;
}

macro_rules! checked {
    ($($type:ty)*: $operations:tt) => { $(checked!(@one $type: $operations);)* };
    (@one $type:ty: { |$a:ident, $b:ident| $($name:ident: $value:expr,)* }) => {
        impl Checked for $type {$(
            #[inline]
            fn $name(self, $b: Self) -> Option<Self> {
                let $a = self;
                $value
            }
        )*}
    };
}

checked!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize: { |a, b|
    add: a.checked_add(b),
    sub: a.checked_sub(b),
    mul: a.checked_mul(b),
    div: a.checked_div(b),
    rem: a.checked_rem(b),
    div_ceil: Some(a.checked_div(b)? + Self::from(a % b != 0)),
});

checked!(f32 f64: { |a, b|
    add: Some(a + b),
    sub: Some(a - b),
    mul: Some(a * b),
    div: Some(a / b),
    rem: Some(a % b),
    div_ceil: Some((a / b).ceil()),
});
