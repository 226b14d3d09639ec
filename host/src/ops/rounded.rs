//! Holds an f32 result against a reference in f64, where the order of additions is the kernel's choice.

use super::operation::{HardCases, Mismatch, Problem, Verdict, same};
use super::random::Values::{
    self, Equal, Huge, Large, Negative, Normal, OneInfinity, OneNan, Peak, Tiny, Zeros,
};
use crate::array::Array;
use crate::error::Result;

/// The most by which one rounding to f32 changes a value, as a share of it.
pub const ROUNDING: f64 = 1.0 / (1 << 24) as f64;

/// A parallel sum puts no value through more additions than this, however long it is.
const LONGEST_CHAIN: usize = 512;

/// For a sum and a scan.
pub const HARD_SUMS: &[HardCases] = &[
    // A narrower type or fixed point, dropping what is small or not a number, and saturating.
    HardCases {
        values: &[Normal, Negative, Peak, Tiny, Large, Huge, OneNan, OneInfinity],
        shapes: &[&[3], &[1031]],
    },
    // Rounding that all goes one way, and a total of zero that is taken for one still to come.
    HardCases { values: &[Equal, Zeros], shapes: &[&[16_391]] },
];

/// One element of a reference.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    pub value: f64,
    /// How far off a right result can be.
    pub slack: f64,
    /// Whether the positive values alone can add up to infinity, and whether the negative ones can.
    pub overflows: [bool; 2],
}

impl Expected {
    fn explains_by_overflow(self, found: f64) -> bool {
        let [up, down] = self.overflows;
        let is_infinite = (up && found == f64::INFINITY) || (down && found == f64::NEG_INFINITY);
        self.value.is_finite() && is_infinite || up && down && found.is_nan()
    }
}

/// The share of Σ|x| by which a sum of `count` values can be off.
#[inline]
pub fn sum_error(count: usize) -> f64 {
    (count.min(LONGEST_CHAIN) + 16) as f64 * ROUNDING
}

/// The sum of the first value, of the first two, and so on.
pub fn running_sums(values: &[f32]) -> impl Iterator<Item = Expected> {
    let (mut sum, mut sizes, mut is_whole) = (0.0, [0.0; 2], true);
    values.iter().zip(1..).map(move |(&value, count)| {
        let (value, error) = (f64::from(value), sum_error(count));
        sum += value;
        // `max` passes over a NaN.
        sizes = [sizes[0] + value.max(0.0), sizes[1] + (-value).max(0.0)];
        is_whole &= value == f64::from(value as i32);
        let size = sizes[0] + sizes[1];
        let is_exact = is_whole && size * ROUNDING <= 1.0 || !sum.is_finite();
        let may_overflow = |size: f64| size * (1.0 + error) > f64::from(f32::MAX);
        let overflows = [may_overflow(sizes[0]), may_overflow(sizes[1])];
        Expected { value: sum, slack: if is_exact { 0.0 } else { error * size }, overflows }
    })
}

/// Whole numbers of the same shape, so few of them not zero that every sum is exact.
pub fn summable_twin(problem: &Problem) -> Result<Option<Problem>> {
    let Problem { operation, element, ref shape, .. } = *problem;
    let mut twin = Problem::random(operation, element, shape, Values::Whole, 0)?;
    let values = twin.inputs[0].values_mut::<f32>();
    // Odd, so that those that are kept fall to every thread of a block.
    let every = (values.len() >> 20) | 1;
    values.chunks_mut(every).for_each(|run| run[1..].fill(0.0));
    Ok(Some(twin))
}

pub fn verdict(name: &str, result: &Array, reference: impl Iterator<Item = Expected>) -> Verdict {
    let (mut first, mut wrong, mut is_exact, mut is_loose) = (None, 0, true, false);
    let mut has_overflowed = false;
    let values = result.values::<f32>();
    // A nested iterator runs as nested loops only if it drives the loop itself.
    reference.enumerate().for_each(|(index, expected)| {
        let (found, Expected { value, slack, .. }) = (f64::from(values[index]), expected);
        is_exact &= same(found, value);
        is_loose |= slack > 1e-3 * value.abs();
        if same(found, value) || (found - value).abs() <= slack {
            return;
        }
        if expected.explains_by_overflow(found) {
            has_overflowed = true;
        } else {
            first.get_or_insert((index, value as f32));
            wrong += 1;
        }
    });
    let mismatch = first.map(|(index, value)| Mismatch::new(name, result, index, value, wrong));
    let agreement = match is_exact {
        true => "equals the f64 reference",
        false if has_overflowed => "matches the f64 reference, except where it overflows f32",
        false => "matches the f64 reference within rounding",
    };
    Verdict { agreement: agreement.to_owned(), mismatch, is_loose }
}

/// ‖result − reference‖ / ‖reference‖
pub fn error(result: &Array, reference: impl Iterator<Item = Expected>) -> f64 {
    let (mut off, mut size) = (0.0, f64::MIN_POSITIVE);
    for (&found, Expected { value, .. }) in result.values::<f32>().iter().zip(reference) {
        off += (f64::from(found) - value).powi(2);
        size += value.powi(2);
    }
    (off / size).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_overflow_that_some_order_gives_passes() {
        let judge = |values: &[f32], found: f32| {
            let total = running_sums(values).last().into_iter();
            let verdict = verdict("total", &Array::from_values(&[1], [found]).unwrap(), total);
            verdict.mismatch.is_none().then(|| verdict.agreement.contains("overflows"))
        };
        let (inf, nan, upwards) = (f32::INFINITY, f32::NAN, [1e38, 3e38, -3e38]);
        let verdicts = [1e38, inf, -inf, nan, 0.0].map(|found| judge(&upwards, found));
        assert_eq!(verdicts, [Some(false), Some(true), None, None, None]);
        let verdicts = [inf, nan, -inf, 0.0].map(|found| judge(&[inf, -3e38, -3e38], found));
        assert_eq!(verdicts, [Some(false), Some(true), None, None]);
    }
}
