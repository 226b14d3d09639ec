//! Integer operations that compilers have got wrong. The host and the GPU both compile this file.

pub const RESULTS: usize = 32;

pub fn of([a, b]: [u64; 2]) -> [u64; RESULTS] {
    macro_rules! at_width {
        ($type:ty) => {{
            let (a, b) = (a as $type, b as $type);
            let checked = [
                a.checked_add(b),
                a.checked_sub(b),
                a.checked_mul(b),
                a.checked_div(b),
                a.checked_rem(b),
            ];
            let mix = |all: u64, each: u64| all.wrapping_mul(31).wrapping_add(each);
            let bits = [
                a.leading_zeros(),
                a.trailing_zeros(),
                a.count_ones(),
                a.rotate_left(b as u32) as u32,
                a.rotate_right(b as u32) as u32,
            ];
            [
                checked.iter().map(|result| result.map_or(7777, |value| value as u64)).fold(0, mix),
                mix(a.saturating_add(b) as u64, a.saturating_sub(b) as u64),
                mix(a.saturating_mul(b) as u64, a.wrapping_shr(b as u32).swap_bytes() as u64),
                bits.iter().map(|&each| each.into()).fold(a.abs_diff(b) as u64, mix),
            ]
        }};
    }
    let rows = [
        at_width!(i8),
        at_width!(u8),
        at_width!(i16),
        at_width!(u16),
        at_width!(i32),
        at_width!(u32),
        at_width!(i64),
        at_width!(u64),
    ];
    core::array::from_fn(|n| rows[n / 4][n % 4])
}
