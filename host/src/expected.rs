//! Holds a result against values that the user gives.

use warplab_sim::{Fault, FaultKind, Memory, Target};

use crate::array::{Array, subscripts};
use crate::error::{Error, Result};
use crate::ops::operation::{Mismatch, same};
use crate::scalar::{Number, Stored, with_type};
use crate::units::shape_text;

/// How far an element may be from the expected one: `absolute + relative × |expected|`, as in
/// numpy's `allclose`. The expected value rounded to the result's type always passes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// numpy's `rtol`.
    pub relative: f64,
    /// numpy's `atol`.
    pub absolute: f64,
}

impl Tolerance {
    /// No difference at all.
    pub const EXACT: Self = Self { relative: 0.0, absolute: 0.0 };

    /// This share of the expected value.
    pub const fn relative(relative: f64) -> Self {
        Self { relative, absolute: 0.0 }
    }

    /// This much, whatever the expected value.
    pub const fn absolute(absolute: f64) -> Self {
        Self { relative: 0.0, absolute }
    }
}

impl From<Mismatch> for Fault {
    fn from(Mismatch { result, index, message }: Mismatch) -> Self {
        let mut fault = Self::new(FaultKind::WrongResult, message);
        fault.target = Some(Target { memory: Memory::Global, array: result, index: index as i64 });
        fault
    }
}

pub struct Expected {
    pub values: Array,
    pub tolerance: Tolerance,
}

impl Expected {
    /// Refuses what no result of this shape could be compared with. A flat list suits any shape.
    pub fn check(&self, name: &str, shape: &[usize]) -> Result<()> {
        let Tolerance { relative, absolute } = self.tolerance;
        if let Some(bad) =
            [relative, absolute].iter().find(|it| !(0.0..f64::INFINITY).contains(*it))
        {
            return Err(Error::Invalid(format!("a tolerance is 0 or more, and finite, not {bad}")));
        }
        let [ours, theirs] = [shape, &self.values.shape]
            .map(|sides| sides.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>());
        let is_flat = ours.len().min(theirs.len()) <= 1;
        if ours == theirs || is_flat && self.values.len() == shape.iter().product::<usize>() {
            return Ok(());
        }
        let [ours, theirs] = [shape, &self.values.shape].map(shape_text);
        Err(Error::Invalid(format!("`{name}` is {ours}, and its expected values are {theirs}")))
    }

    /// A fault that names the first element that is wrong, and the one that is furthest off.
    pub fn compare(&self, name: &str, result: &Array) -> Option<Fault> {
        let mut wrong = (0..result.len()).filter_map(|at| Some((at, self.error(result, at)?)));
        let first = wrong.next()?;
        let (count, worst) = wrong.fold((1, first), |(count, worst), next| {
            (count + 1, if next.1 > worst.1 { next } else { worst })
        });
        let tell = |at: usize| {
            let (place, expected) = (subscripts(&result.shape, at), self.values.show(at));
            format!("{name}{place} is {}, and should be {expected}", result.show(at))
        };
        let mut message =
            format!("{}; {count} of {} elements are wrong", tell(first.0), result.len());
        if worst.0 != first.0 {
            message += &format!("; at worst, {}", tell(worst.0));
        }
        let mut fault = Fault::from(Mismatch { result: name.to_owned(), index: first.0, message });
        let rounding = if result.element.bytes() == 2 { 2e-2 } else { 1e-4 };
        let is_near = worst.1 < rounding * self.values.get(worst.0).to_f64().abs();
        if is_near && self.tolerance == Tolerance::EXACT && !result.element.is_integer() {
            fault.cure = Some("this may be only rounding; give a tolerance, as with --rtol");
        }
        Some(fault)
    }

    /// How far off an element is, if that is too far. NaN and the infinities match only themselves.
    fn error(&self, result: &Array, index: usize) -> Option<f64> {
        let (found, expected) = (result.get(index), self.values.get(index));
        let distance = match (found, expected) {
            (Number::Whole(found), Number::Whole(expected)) => found.abs_diff(expected) as f64,
            _ => {
                let rounded =
                    with_type!(result.element, T => T::from_number(expected).map(T::to_number));
                if rounded.is_some_and(|rounded| same(rounded.to_f64(), found.to_f64())) {
                    return None;
                }
                (found.to_f64() - expected.to_f64()).abs()
            }
        };
        if !distance.is_finite() {
            return Some(f64::INFINITY);
        }
        let Tolerance { relative, absolute } = self.tolerance;
        (distance > absolute + relative * expected.to_f64().abs()).then_some(distance)
    }
}
