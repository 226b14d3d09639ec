//! How far one element of a product may be from the f64 reference.
//!
//! Each f32 operation is off by a factor of at most 1 + 2⁻²⁴. In whatever order n products are
//! added, none passes through more than n roundings, so the sum is within
//! ((1 + 2⁻²⁴)ⁿ − 1) Σ|a||b| of the true one.

use std::marker::PhantomData;

use half::{bf16, f16};

use crate::ops::operation::same;
use crate::scalar::Stored;

const F32_ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

/// Roundings allowed beyond the inner size. A kernel that keeps 22 bits of each input spends 12.
const SPARE_ROUNDINGS: f64 = 16.0;

/// Whole numbers up to this are exact in every type that a kernel multiplies in.
pub const SMALL_WHOLE: f64 = 256.0;

/// Past this inner size, the bound comes to a sixteenth of a typical product, and soon hides a whole one.
pub const DECISIVE_INNER: usize = 1024;

/// Sums of whole numbers up to this are exact in f32, with a bit to spare for tensor cores.
pub const EXACT_SUM: f64 = (1 << 23) as f64;

/// A type that products are made in. Their sums are f32, whatever it is.
pub trait Float: Stored + Into<f32> {
    /// The share of a sum that rounding it to this type can change.
    const ROUNDING: f64;
    /// The least normal number, if the tensor cores take this type as it is.
    const LEAST_FACTOR: f64;

    fn nearest(sum: f64) -> f64;

    /// By way of f32, which takes the CPU fewer steps.
    #[inline]
    fn to_f64(self) -> f64 {
        self.into().into()
    }

    /// What a value counts for in Σ|a||b|. The tensor cores line a sum up on the exponents that its
    /// factors are stored with, so a subnormal one costs as much as the least normal one.
    #[inline]
    fn magnitude(value: f64) -> f64 {
        if value != 0.0 && value.abs() < Self::LEAST_FACTOR {
            Self::LEAST_FACTOR
        } else {
            value.abs()
        }
    }
}

impl Float for f32 {
    const ROUNDING: f64 = 0.0;
    const LEAST_FACTOR: f64 = 0.0;

    fn nearest(sum: f64) -> f64 {
        (sum as f32).into()
    }
}

macro_rules! sixteen_bits {
    ($($type:ident),*) => {$(
        impl Float for $type {
            const ROUNDING: f64 = $type::EPSILON.to_f64_const() / 2.0;
            const LEAST_FACTOR: f64 = $type::MIN_POSITIVE.to_f64_const();

            fn nearest(sum: f64) -> f64 {
                $type::from_f64(sum).into()
            }
        }
    )*};
}
sixteen_bits!(bf16, f16);

pub struct Bound<T> {
    /// The share of Σ|a||b| that rounding can come to.
    relative: f64,
    /// What underflow can come to. Atomic adds on a GPU flush subnormal numbers to zero.
    absolute: f64,
    small_whole_inputs: bool,
    result: PhantomData<T>,
}

/// Why an element is right.
#[derive(Clone, Copy, PartialEq, PartialOrd, Default)]
pub enum Agreement {
    #[default]
    Exact,
    WithinRounding,
    /// The result's type has no room for the sum, or f32 none for part of it.
    Overflowed,
}

impl<T: Float> Bound<T> {
    pub fn new(inner: usize, small_whole_inputs: bool) -> Self {
        let roundings = inner as f64 + SPARE_ROUNDINGS;
        Self {
            relative: (roundings * F32_ROUNDING).exp_m1(),
            absolute: 2.0 * inner as f64 * f64::from(f32::MIN_POSITIVE),
            small_whole_inputs,
            result: PhantomData,
        }
    }

    /// `sum` is Σ a·b and `magnitude` is Σ|a||b|. `parts` gives the sizes that the positive and the
    /// negative finite products come to. Gives `None` for a wrong value.
    #[inline]
    pub fn judge(
        &self,
        value: f64,
        [sum, magnitude]: [f64; 2],
        parts: impl FnOnce() -> [f64; 2],
    ) -> Option<Agreement> {
        if same(value, sum) {
            return Some(Agreement::Exact);
        }
        if sum.is_nan() || sum.is_infinite() && !value.is_nan() {
            return None;
        }
        if !value.is_finite() {
            // The positive products can overflow on their own, and so can the negative ones.
            // Only both together make NaN.
            let overflows = |part: f64| part + self.allowed(part, part) > f32::MAX.into();
            let [up, down] = parts().map(overflows);
            let (up, down) = (up || sum == f64::INFINITY, down || sum == f64::NEG_INFINITY);
            let possible = if value.is_nan() {
                up && down
            } else if value > 0.0 {
                up
            } else {
                down
            };
            let furthest = sum + self.summing(magnitude).copysign(value);
            return (possible || T::nearest(furthest) == value).then_some(Agreement::Overflowed);
        }
        let right = match self.is_exact(magnitude) {
            true => value == T::nearest(sum),
            false => (value - sum).abs() <= self.allowed(sum, magnitude),
        };
        right.then_some(Agreement::WithinRounding)
    }

    pub fn allowed(&self, sum: f64, magnitude: f64) -> f64 {
        let summing = self.summing(magnitude);
        // Subnormal results are as far apart as the least normal ones.
        summing + T::ROUNDING * (sum.abs() + summing).max(T::LEAST_FACTOR)
    }

    fn summing(&self, magnitude: f64) -> f64 {
        if self.is_exact(magnitude) { 0.0 } else { self.relative * magnitude + self.absolute }
    }

    pub fn is_exact(&self, magnitude: f64) -> bool {
        self.small_whole_inputs && magnitude <= EXACT_SUM
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts<T: Float>(bound: &Bound<T>, value: f64, sum: f64, magnitude: f64) -> bool {
        let parts = || [magnitude + sum, magnitude - sum].map(|twice| twice / 2.0);
        bound.judge(value, [sum, magnitude], parts).is_some()
    }

    fn passes(inner: usize, value: f64, sum: f64, magnitude: f64) -> bool {
        accepts(&Bound::<f32>::new(inner, false), value, sum, magnitude)
    }

    #[test]
    fn allows_the_drift_of_a_long_serial_sum_but_not_of_a_short_one() {
        let serial: f32 = std::iter::repeat_n(0.1f32, 100_000).sum();
        let exact = f64::from(0.1f32) * 100_000.0;
        assert!((f64::from(serial) - exact).abs() > 1.0);
        assert!(passes(100_000, serial.into(), exact, exact));
        assert!(!passes(100, serial.into(), exact, exact));
    }

    #[test]
    fn nan_and_infinity_pass_only_where_they_belong() {
        assert!(!passes(4, f64::NAN, 1.0, 1.0));
        assert!(!passes(4, f64::INFINITY, 1.0, 1.0));
        assert!(!passes(4, 1.0, f64::NAN, f64::NAN));
        assert!(!passes(4, f64::NEG_INFINITY, f64::INFINITY, f64::INFINITY));
        assert!(passes(4, f64::NAN, f64::NAN, f64::NAN));
    }

    #[test]
    fn overflow_passes_with_the_sign_that_it_can_have() {
        assert!(passes(1, f64::INFINITY, 1e60, 1e60));
        assert!(!passes(1, f64::NEG_INFINITY, 1e60, 1e60));
        assert!(!passes(1, f64::NAN, 1e60, 1e60));
        assert!(passes(2, f64::NAN, 0.0, 2e60));
    }

    #[test]
    fn underflow_to_zero_passes() {
        assert!(passes(1, 0.0, 1e-60, 1e-60));
        assert!(!passes(1, 0.0, 1e-30, 1e-30));
    }

    #[test]
    fn f16_has_its_own_rounding_and_its_own_range() {
        let bound = Bound::<f16>::new(4, false);
        let passes = |value: f64, sum: f64| accepts(&bound, value, sum, 2e5);
        assert!(passes(1000.0, 1000.4) && !passes(1000.0, 1001.0));
        assert!(passes(f64::INFINITY, 65_520.0) && !passes(f64::INFINITY, 65_500.0));
        assert!(!passes(f64::NEG_INFINITY, 70_000.0) && !passes(f64::NAN, 70_000.0));
        assert!(accepts(&bound, 0.0, 2e-8, 2e-8) && !accepts(&bound, 0.0, 4e-8, 4e-8));
    }

    #[test]
    fn small_whole_numbers_leave_no_room() {
        let bound = Bound::<f32>::new(100_000, true);
        assert!(!accepts(&bound, 1001.0, 1000.0, 2e6));
        let bound = Bound::<bf16>::new(100_000, true);
        assert!(accepts(&bound, 1000.0, 1001.0, 2e6));
        assert!(!accepts(&bound, 1004.0, 1001.0, 2e6));
    }
}
