//! The kinds of random input. All but the first three are there to show up a usual mistake.

use half::{bf16, f16};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;

use crate::scalar::{Element, Number, Stored};

// The comments are not doc comments, which clap would print in the help of every kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Values {
    // Mean 0 and deviation 1; for an integer, its whole range
    Normal,
    // From 0 up to 1; for an integer, up to 1,000, or to 100 if it has one byte
    Uniform,
    // Whole numbers from -8 to 8 without 0, whose sums are exact; only positive ones for an unsigned type
    Whole,
    // The same, but half of them are 0
    Sparse,
    Zeros,
    // Each row is one value over and over; for an integer, the greatest
    Equal,
    // In each row, one value far above the rest: in the last place, then the first, then others
    Peak,
    // Far below zero, where exp gives 0: even rows around -200, and odd rows near the lowest number
    Negative,
    // Normal ones times 2⁴⁸, or 2⁶ for f16
    Large,
    // Over half of the greatest number, so that two can add up to infinity
    Huge,
    // Normal ones times 2⁻¹⁰⁰, or 2⁻¹² for f16
    Tiny,
    Subnormal,
    // Each row of the first input, and each column of the second, has a size of its own
    Scaled,
    // Tiny columns of the first input meet large rows of the second, and the other way round
    Balanced,
    // Normal ones, but one in eight is NaN or infinite
    Special,
    // Normal ones among -infinity, as under attention's mask. No row is masked whole
    Masked,
    // Sparse ones, and one that is not a number
    OneNan,
    // Sparse ones, and one infinity
    OneInfinity,
}

/// Where a value goes.
#[derive(Clone, Copy)]
pub struct Place {
    /// Row-major, in rows of `cols`.
    pub index: usize,
    pub cols: usize,
    /// The index of the array's one NaN or infinity, if it is to have one.
    pub lone: usize,
    /// Whether the array is an operation's second input.
    pub is_second: bool,
}

impl Place {
    fn row(self) -> usize {
        self.index / self.cols
    }

    fn col(self) -> usize {
        self.index % self.cols
    }

    fn is_peak(self) -> bool {
        // Steps of 33 come to every lane and every warp.
        let peak = self.row().checked_sub(1).map_or(self.cols - 1, |steps| 33 * steps % self.cols);
        self.col() == peak
    }
}

impl Values {
    /// Between them, these have every class of float.
    pub const RANGE: &[Self] =
        &[Self::Normal, Self::Sparse, Self::Subnormal, Self::Huge, Self::Special];

    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Uniform => "uniform",
            Self::Whole => "whole",
            Self::Sparse => "sparse",
            Self::Zeros => "zeros",
            Self::Equal => "equal",
            Self::Peak => "peak",
            Self::Negative => "negative",
            Self::Large => "large",
            Self::Huge => "huge",
            Self::Tiny => "tiny",
            Self::Subnormal => "subnormal",
            Self::Scaled => "scaled",
            Self::Balanced => "balanced",
            Self::Special => "special",
            Self::Masked => "masked",
            Self::OneNan => "one-nan",
            Self::OneInfinity => "one-infinity",
        }
    }

    /// Integers have only some of the kinds. For the others they get normal values.
    pub fn suits(self, element: Element) -> bool {
        use Values::*;
        !element.is_integer()
            || matches!(self, Normal | Uniform | Whole | Sparse | Zeros | Equal | Peak)
    }

    #[inline(always)]
    pub fn draw<T: Stored>(self, place: Place, rng: &mut Xoshiro256PlusPlus) -> T {
        let number = match T::ELEMENT.is_integer() {
            true => Number::Whole(self.integer(T::ELEMENT, 8 * size_of::<T>(), place, rng)),
            false => Number::Real(self.float(T::ELEMENT, place, rng)),
        };
        let Some(value) = T::from_number(number) else { unreachable!("it is within the range") };
        value
    }

    #[inline(always)]
    fn integer(
        self,
        element: Element,
        bits: usize,
        place: Place,
        rng: &mut Xoshiro256PlusPlus,
    ) -> i128 {
        use Element::{I8, I16, I32, I64};
        let is_signed = matches!(element, I8 | I16 | I32 | I64);
        let greatest = (1 << (bits - usize::from(is_signed))) - 1;
        match self {
            Self::Uniform => rng.random_range(0..if bits == 8 { 100 } else { 1000 }).into(),
            Self::Zeros => 0,
            Self::Equal => greatest,
            Self::Peak if place.is_peak() => greatest,
            Self::Sparse if rng.random() => 0,
            Self::Whole | Self::Sparse | Self::Peak => whole(is_signed, rng).into(),
            _ if is_signed => (rng.random::<u64>().cast_signed() >> (64 - bits)).into(),
            _ => (rng.random::<u64>() >> (64 - bits)).into(),
        }
    }

    #[inline(always)]
    fn float(self, element: Element, place: Place, rng: &mut Xoshiro256PlusPlus) -> f64 {
        let normal = |rng: &mut Xoshiro256PlusPlus| rng.sample::<f64, _>(StandardNormal);
        // f16 has a far smaller range than the other types.
        let two_to =
            |usual, in_f16| 2f64.powi(if element == Element::F16 { in_f16 } else { usual });
        let (least_normal, greatest) = range(element);
        match self {
            Self::Normal => normal(rng),
            Self::Uniform => uniform(element, rng),
            Self::OneNan if place.index == place.lone => f64::NAN,
            Self::OneInfinity if place.index == place.lone => f64::INFINITY,
            Self::Sparse | Self::OneNan | Self::OneInfinity if rng.random() => 0.0,
            Self::Whole | Self::Sparse | Self::OneNan | Self::OneInfinity => {
                whole(true, rng).into()
            }
            Self::Zeros => 0.0,
            // Every add of 0.7 rounds. exp(87) is finite, but not six times over.
            Self::Equal => [0.7, 87.0, 0.0, -100.0][place.row() % 4],
            Self::Peak => normal(rng) + if place.is_peak() { 200.0 } else { 0.0 },
            Self::Negative if place.row().is_multiple_of(2) => 16.0 * normal(rng) - 200.0,
            // These stay finite when an exp multiplies them by log₂(e).
            Self::Negative => -greatest * rng.random_range(0.5..0.65),
            Self::Large => normal(rng) * two_to(48, 6),
            Self::Huge => (greatest * rng.random_range(0.5..1.0)).copysign(normal(rng)),
            Self::Tiny => normal(rng) * two_to(-100, -12),
            Self::Subnormal => least_normal * rng.random_range(-1.0..1.0),
            Self::Scaled => {
                let (tiny, small, large) = (two_to(-110, -12), two_to(-40, -6), two_to(56, 5));
                let line = if place.is_second { place.col() } else { place.row() };
                normal(rng) * [tiny, large, 1.0, small, 0.0, least_normal / 16.0][line % 6]
            }
            Self::Balanced => {
                let scale = |r: usize| [two_to(-60, -10), 1.0, two_to(60, 10)][r % 3];
                normal(rng)
                    * if place.is_second { 1.0 / scale(place.row()) } else { scale(place.col()) }
            }
            Self::Special if rng.random_ratio(1, 8) => {
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.random_range(0..3)]
            }
            Self::Special => normal(rng),
            // Every third row keeps half of its values, and the others only one.
            Self::Masked if place.is_peak() || place.row() % 3 == 2 && rng.random() => normal(rng),
            Self::Masked => f64::NEG_INFINITY,
        }
    }
}

/// Zero is left out because it would hide a dropped product.
fn whole(is_signed: bool, rng: &mut Xoshiro256PlusPlus) -> i32 {
    rng.random_range(1..=8) * if !is_signed || rng.random() { 1 } else { -1 }
}

/// Cut down to the type's bits, because rounding could reach 1.
fn uniform(element: Element, rng: &mut Xoshiro256PlusPlus) -> f64 {
    let kept_bits = match element {
        Element::F64 => return rng.random(),
        Element::Bf16 => 0xffff_0000,
        Element::F16 => 0xffff_e000,
        _ => u32::MAX,
    };
    f32::from_bits(rng.random::<f32>().to_bits() & kept_bits).into()
}

/// The least normal number of a float type, and the greatest.
#[inline(always)]
fn range(element: Element) -> (f64, f64) {
    match element {
        Element::F16 => (f16::MIN_POSITIVE.to_f64_const(), f16::MAX.to_f64_const()),
        Element::Bf16 => (bf16::MIN_POSITIVE.to_f64_const(), bf16::MAX.to_f64_const()),
        Element::F64 => (f64::MIN_POSITIVE, f64::MAX),
        _ => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
    }
}
