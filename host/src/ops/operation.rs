//! What is computed, as opposed to how.

use std::fmt::Display;

use rayon::prelude::*;
use warplab_runtime::raw::Launch;

use super::random::{self, Values};
use super::shown::Shown;
use crate::array::{Array, Rank, subscripts};
use crate::error::Result;
use crate::limits;
use crate::scalar::Element;

/// A `shape` is the problem's, as after `--size`. An `element` is the type that `--type` names.
pub trait Operation: Sync {
    fn usage(&self) -> &'static Usage;

    /// The shape that these sides stand for, if they stand for one.
    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>>;

    /// In the order of [`Usage::inputs`].
    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout>;

    /// In the order of [`Usage::results`].
    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>>;

    /// Makes a problem of the user's arrays, or says why they do not go together.
    fn pose(&self, inputs: Vec<Array>) -> Result<Problem>;

    /// Holds results against the reference. `launches` are those that made them.
    fn check(&self, problem: &Problem, results: &[Array], launches: &[Launch]) -> Verdict;

    /// Whether it takes `--causal`. `verify` then tries each shape both ways.
    fn can_be_causal(&self) -> bool {
        false
    }

    /// The sides whose product is the work.
    fn sides_of_work(&self, shape: &[usize]) -> Vec<usize> {
        shape.to_vec()
    }

    /// What `verify` adds to its usual cases: the values that break this operation's usual mistakes.
    fn hard_cases(&self) -> &'static [HardCases] {
        &[]
    }

    /// A problem of the same shape with only one right answer, for when a verdict is loose.
    fn exact_twin(&self, _: &Problem) -> Result<Option<Problem>> {
        Ok(None)
    }

    fn show<'a>(&self, _: &'a Problem, results: &'a [Array]) -> Vec<Shown<'a>> {
        let named = self.usage().results.iter().zip(results);
        named.map(|(name, result)| Shown::Table(name, result)).collect()
    }

    /// ‖result − reference‖ / ‖reference‖, for results that have passed. Zero where they must be exact.
    fn error(&self, _: &Problem, _results: &[Array]) -> f64 {
        0.0
    }

    /// The rows, inner size and columns of a product that cuBLAS could do in its place. `bench`
    /// holds an operation that has no peer against a device copy.
    fn as_product(&self, _shape: &[usize]) -> Option<[usize; 3]> {
        None
    }

    /// The batch, both counts of heads, the queries, the keys and d, if PyTorch's attention could do it.
    fn as_attention(&self, _shape: &[usize]) -> Option<[usize; 6]> {
        None
    }

    /// More shapes for `verify`, which fill a tile of these rows and columns and spill out of it. The
    /// first also gets the values of the first [`hard_cases`](Self::hard_cases).
    fn shapes_around(&self, _tile: [usize; 2]) -> Vec<Vec<usize>> {
        Vec::new()
    }

    /// Further shapes for `bench`, which tries the entry that chooses a kernel on each, in each type.
    fn shape_sets(&self, _seed: u64) -> Vec<ShapeSet> {
        Vec::new()
    }
}

/// Each of these kinds of values, on each of these shapes.
pub struct HardCases {
    pub values: &'static [Values],
    pub shapes: &'static [&'static [usize]],
}

/// What the user needs to know to ask for an operation.
pub struct Usage {
    pub name: &'static str,
    /// The flag that gives each input, without its dashes, and the kernels' name for it.
    pub flags: &'static [&'static str],
    pub inputs: &'static [&'static str],
    pub rank: Rank,
    /// Each `--out` saves the next of these.
    pub results: &'static [&'static str],
    /// Those of the teaching kernels, which a user's kernel has to share.
    pub parameters: &'static str,
    /// What `--size` takes, in the help and in a sentence.
    pub size: [&'static str; 2],
    /// Flags to try.
    pub examples: &'static [&'static str],
}

/// An array without its values.
pub struct Layout {
    pub element: Element,
    pub shape: Vec<usize>,
}

impl Layout {
    pub fn new(element: Element, shape: &[usize]) -> Self {
        Self { element, shape: shape.to_vec() }
    }
}

impl dyn Operation {
    /// The bytes of the inputs and of the results, unless one of them is past the limit.
    pub fn bytes(&self, element: Element, shape: &[usize]) -> Result<(usize, usize)> {
        let total = |layouts: Vec<Layout>| -> Result<usize> {
            layouts.iter().map(|layout| limits::array_bytes(layout.element, &layout.shape)).sum()
        };
        Ok((total(self.inputs(element, shape))?, total(self.results(element, shape)?)?))
    }
}

/// One instance of an operation.
pub struct Problem {
    pub operation: &'static dyn Operation,
    pub element: Element,
    pub shape: Vec<usize>,
    pub inputs: Vec<Array>,
    /// Only where the operation [can be](Operation::can_be_causal).
    pub is_causal: bool,
    pub packaging: Option<Packaging>,
}

/// What was taken off the user's array for the kernel's sake, and goes back on the first result.
pub struct Packaging {
    pub shape: Vec<usize>,
    pub restore: Box<dyn Fn(Array) -> Result<Array> + Sync>,
}

impl Problem {
    pub fn new(
        operation: &'static dyn Operation,
        element: Element,
        shape: &[usize],
        inputs: Vec<Array>,
    ) -> Self {
        Self {
            operation,
            element,
            shape: shape.to_vec(),
            inputs,
            is_causal: false,
            packaging: None,
        }
    }

    pub fn random(
        operation: &'static dyn Operation,
        element: Element,
        shape: &[usize],
        values: Values,
        seed: u64,
    ) -> Result<Self> {
        let (input_bytes, result_bytes) = operation.bytes(element, shape)?;
        limits::check_memory(input_bytes + result_bytes)?;
        let inputs = (0..)
            .zip(operation.inputs(element, shape))
            .map(|(stream, input)| random::array(input.element, &input.shape, values, seed, stream))
            .collect::<Result<_>>()?;
        Ok(Self::new(operation, element, shape, inputs))
    }

    /// Like `random`, but a large input repeats its start. That is enough for a sample of a run, and
    /// drawing all of it would take longer than the sample does.
    pub fn repeating(
        operation: &'static dyn Operation,
        element: Element,
        shape: &[usize],
        values: Values,
        seed: u64,
    ) -> Result<Self> {
        const MOST_DRAWN: usize = 1 << 24;
        limits::check_memory(operation.bytes(element, shape)?.0)?;
        let draw = |(stream, input): (u64, Layout)| {
            if input.shape.iter().product::<usize>() <= MOST_DRAWN {
                return random::array(input.element, &input.shape, values, seed, stream);
            }
            let start = random::array(input.element, &[MOST_DRAWN / 8], values, seed, stream)?;
            let (start, mut all) =
                (start.bytes.as_slice(), Array::zeroed(input.element, &input.shape)?);
            let parts = all.bytes.as_mut_bytes().par_chunks_mut(start.len());
            parts.for_each(|part| part.copy_from_slice(&start[..part.len()]));
            Ok(all)
        };
        let inputs =
            (0..).zip(operation.inputs(element, shape)).map(draw).collect::<Result<_>>()?;
        Ok(Self::new(operation, element, shape, inputs))
    }

    pub fn retyped(self, element: Element) -> Result<Self> {
        let inputs = self.inputs.into_iter().zip(self.operation.inputs(element, &self.shape));
        let inputs = inputs.map(|(input, layout)| input.convert(layout.element));
        Ok(Self { element, inputs: inputs.collect::<Result<_>>()?, ..self })
    }

    pub fn results(&self) -> Result<Vec<Layout>> {
        self.operation.results(self.element, &self.shape)
    }

    pub fn check(&self, results: &[Array], launches: &[Launch]) -> Verdict {
        self.operation.check(self, results, launches)
    }
}

/// How a result compares with the reference.
pub struct Verdict {
    /// Completes "the result ...", for a result that is right.
    pub agreement: String,
    /// What is wrong, if anything.
    pub mismatch: Option<Mismatch>,
    /// Whether rounding leaves so much room that a wrong result could have passed.
    pub is_loose: bool,
}

/// The first wrong element of a result.
#[derive(Debug, PartialEq)]
pub struct Mismatch {
    pub result: String,
    /// Row-major.
    pub index: usize,
    pub message: String,
}

impl Mismatch {
    /// `wrong` counts this element and all others that are.
    pub fn new(
        name: &str,
        result: &Array,
        index: usize,
        expected: impl Display,
        wrong: usize,
    ) -> Self {
        let (at, found, all) = (subscripts(&result.shape, index), result.show(index), result.len());
        let first = format!("{name}{at} is {found}, and should be {expected}");
        let message = format!("{first}; {wrong} of {all} elements are wrong");
        Self { result: name.to_owned(), index, message }
    }
}

impl Verdict {
    /// For operations with only one right answer. `expected` gives it where `result` differs.
    pub fn exact(name: &str, result: &Array, expected: impl Fn(usize) -> Option<String>) -> Self {
        let mut wrong = (0..result.len()).filter_map(|index| Some((index, expected(index)?)));
        let mismatch = (wrong.next()).map(|(index, expected)| {
            Mismatch::new(name, result, index, expected, wrong.count() + 1)
        });
        Self { agreement: "equals the CPU reference".to_owned(), mismatch, is_loose: false }
    }
}

/// Equality under which NaN matches NaN and nothing else.
#[inline]
pub fn same(x: f64, y: f64) -> bool {
    x == y || (x.is_nan() && y.is_nan())
}

/// Shapes for `bench`, whose figures are summed up together.
pub struct ShapeSet {
    /// Several may have one name, and then count as one.
    pub name: &'static str,
    pub is_causal: bool,
    pub shapes: Vec<Vec<usize>>,
}
