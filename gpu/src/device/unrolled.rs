//! A loop that is always unrolled.

/// `for index in 0..count`, written out in full, for a constant `count` of at most 32.
///
/// An array stays in registers only if every index into it is a constant. The compiler unrolls
/// small loops by itself, but gives up on large ones, and Rust has no way to insist.
#[macro_export]
macro_rules! unrolled {
    ($index:ident in 0..$count:expr => $body:block) => {
        assert!($count <= 32);
        $crate::unrolled!(
            @each $index, $count, $body,
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
        )
    };
    (@each $index:ident, $count:expr, $body:block, $($value:literal)*) => {$(
        let $index: usize = core::convert::identity($value);
        if $index < $count $body
    )*};
}
