//! Holds an f32 result against a reference in f64, where the order of additions is the kernel's choice.

use super::operation::{Problem, Verdict, same};
use super::random::Values;
use crate::array::{Array, subscripts};
use crate::error::Result;

/// The most by which one rounding to f32 changes a value, as a share of it.
pub const ROUNDING: f64 = 1.0 / (1 << 24) as f64;

/// A parallel sum puts no value through more additions than this, however long it is.
const LONGEST_CHAIN: usize = 512;

/// One element of a reference.
#[derive(Clone, Copy)]
pub struct Expected {
    pub value: f64,
    /// How far off a right result can be. Infinite where some order of adding overflows.
    pub slack: f64,
}

/// The share of Σ|x| by which a sum of `count` values can be off.
pub fn sum_error(count: usize) -> f64 {
    (count.min(LONGEST_CHAIN) + 16) as f64 * ROUNDING
}

/// The sum of the first value, of the first two, and so on.
pub fn running_sums(values: &[f32]) -> impl Iterator<Item = Expected> {
    let (mut sum, mut size, mut is_whole) = (0.0, 0.0, true);
    values.iter().zip(1..).map(move |(&value, count)| {
        sum += f64::from(value);
        size += if value.is_finite() { f64::from(value.abs()) } else { 0.0 };
        is_whole &= f64::from(value) == f64::from(value as i32);
        let slack = match size {
            _ if size * (1.0 + sum_error(count)) > f64::from(f32::MAX) => f64::INFINITY,
            _ if is_whole && size * ROUNDING <= 1.0 => 0.0,
            _ => sum_error(count) * size,
        };
        Expected { value: sum, slack }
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
    for (index, (&found, expected)) in result.values::<f32>().iter().zip(reference).enumerate() {
        let (found, Expected { value, slack }) = (f64::from(found), expected);
        is_exact &= same(found, value);
        is_loose |= slack > 1e-3 * value.abs();
        if !(same(found, value) || (found - value).abs() <= slack || slack == f64::INFINITY) {
            first.get_or_insert((index, value as f32));
            wrong += 1;
        }
    }
    let mismatch = first.map(|(index, value)| {
        let (at, found, all) = (subscripts(&result.shape, index), result.show(index), result.len());
        format!("{name}{at} is {found}, and should be {value}; {wrong} of {all} elements are wrong")
    });
    let agreement = match is_exact {
        true => "equals the f64 reference",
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
