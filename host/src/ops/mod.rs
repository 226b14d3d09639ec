//! The operations: their inputs, their kernels' launch plans, and their references.
//!
//! Nothing here knows which backend runs a plan.

pub mod add;
pub mod image;
pub mod index;
pub mod matmul;
pub mod random;
pub mod run;
pub mod verify;

use std::borrow::Cow;

use crate::array::{Array, subscripts};
use crate::catalogue::Kernel;
use crate::error::Result;
use crate::launch::{Arg, BufferId, DeviceInfo, Element, Launch, Outcome, Plan};
use crate::limits;
use random::Values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    VectorAdd,
    Image,
    Index,
    Matmul,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::VectorAdd => "vector-add",
            Self::Image => "image",
            Self::Index => "index",
            Self::Matmul => "matmul",
        }
    }

    pub fn input_names(self) -> &'static [&'static str] {
        match self {
            Self::VectorAdd | Self::Matmul => &["a", "b"],
            Self::Image => &["input"],
            Self::Index => &[],
        }
    }

    /// Those of the teaching kernels, which a user's kernel has to share.
    pub fn parameters(self) -> &'static str {
        match self {
            Self::VectorAdd => "(a: &[T], b: &[T], c: *mut T)",
            Self::Image => "(input: &[f32], output: *mut f32, width: usize, height: usize)",
            Self::Index => "(records: *mut [u32; 8], width: u32, height: u32, depth: u32)",
            Self::Matmul => {
                "(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize)"
            }
        }
    }

    /// The shapes of the inputs, then that of the result.
    pub fn array_shapes(self, shape: &[usize]) -> (Vec<Vec<usize>>, Vec<usize>) {
        match self {
            Self::VectorAdd => (vec![shape.to_vec(); 2], shape.to_vec()),
            Self::Image => (vec![vec![shape[1], shape[0]]], vec![shape[1], shape[0]]),
            Self::Index => (vec![], vec![shape.iter().product(), index::RECORD_WORDS]),
            Self::Matmul => {
                (vec![shape[..2].to_vec(), shape[1..].to_vec()], vec![shape[0], shape[2]])
            }
        }
    }

    /// The bytes of the inputs and of the result, unless one of them is past the limit.
    pub fn bytes(self, element: Element, shape: &[usize]) -> Result<(usize, usize)> {
        if self == Self::Index {
            limits::array_bytes(element, shape)?;
        }
        let (inputs, result) = self.array_shapes(shape);
        let inputs = inputs.iter().map(|shape| limits::array_bytes(element, shape));
        Ok((inputs.sum::<Result<usize>>()?, limits::array_bytes(element, &result)?))
    }
}

/// One instance of an operation.
pub struct Problem {
    pub operation: Operation,
    pub element: Element,
    /// As after `--size`: `[n]`, `[width, height]`, `[width, height, depth]` or `[rows, inner, cols]`.
    pub shape: Vec<usize>,
    pub inputs: Vec<Array>,
}

impl Problem {
    pub fn random(
        operation: Operation,
        element: Element,
        shape: &[usize],
        values: Values,
        seed: u64,
    ) -> Result<Self> {
        let (input_bytes, result_bytes) = operation.bytes(element, shape)?;
        limits::check_memory(input_bytes + result_bytes)?;
        let inputs = (0..)
            .zip(operation.array_shapes(shape).0)
            .map(|(stream, shape)| random::array(element, &shape, values, seed, stream))
            .collect::<Result<_>>()?;
        Ok(Self { operation, element, shape: shape.to_vec(), inputs })
    }

    pub fn retyped(self, element: Element) -> Result<Self> {
        let inputs = self.inputs.into_iter().map(|input| input.convert(element));
        Ok(Self { element, inputs: inputs.collect::<Result<_>>()?, ..self })
    }

    /// Holds a result against the reference. `launches` are those that made it.
    pub fn check(&self, result: &Array, launches: &[Launch]) -> Verdict {
        match self.operation {
            Operation::VectorAdd => add::check(self, result),
            Operation::Image => image::check(self, result),
            Operation::Index => index::check(self, result, launches),
            Operation::Matmul => matmul::check(&self.inputs[0], &self.inputs[1], result),
        }
    }
}

/// The user's say in how a kernel is launched.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub tile: Option<u32>,
}

impl Options {
    /// These options, with the gaps filled from `defaults`.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            grid: self.grid.or(defaults.grid),
            block: self.block.or(defaults.block),
            tile: self.tile.or(defaults.tile),
        }
    }
}

/// What a kernel's plan function works from.
pub struct Job<'a> {
    pub device: &'a DeviceInfo,
    pub element: Element,
    /// As in [`Problem::shape`].
    pub shape: &'a [usize],
    /// Already in the plan, in the order of [`Operation::input_names`].
    pub inputs: &'a [BufferId],
    pub options: Options,
}

impl Job<'_> {
    /// The shape as an array: `let [rows, inner, cols] = job.sides();`.
    pub fn sides<const N: usize>(&self) -> [usize; N] {
        self.shape.try_into().expect("an operation has a fixed number of sides")
    }
}

/// Where a plan leaves its result.
pub struct Planned {
    pub result: BufferId,
    pub refusal: Option<Refusal>,
}

impl From<BufferId> for Planned {
    fn from(result: BufferId) -> Self {
        Self { result, refusal: None }
    }
}

/// For a kernel that finds out only on the device whether it can carry its input.
pub struct Refusal {
    /// A zeroed buffer. If any of it comes back set, the result is dropped and `fallback` runs.
    pub flag: BufferId,
    /// May be an entry that chooses.
    pub fallback: &'static Kernel,
    /// Completes "`KERNEL` cannot carry this input: ...".
    pub reason: &'static str,
}

impl Refusal {
    pub fn is_raised_in(&self, outcome: &Outcome) -> bool {
        outcome.faults.is_empty()
            && outcome.buffers[self.flag.0].as_slice::<u8>().iter().any(|&byte| byte != 0)
    }
}

/// How a result compares with the reference.
pub struct Verdict {
    /// Completes "the result ...", for a result that is right.
    pub agreement: String,
    /// What is wrong, if anything.
    pub mismatch: Option<String>,
}

impl Verdict {
    /// For operations with only one right answer. `expected` gives it where `result` differs.
    fn exact(name: &str, result: &Array, expected: impl Fn(usize) -> Option<String>) -> Self {
        let mut wrong = (0..result.len()).filter_map(|index| Some((index, expected(index)?)));
        let mismatch = wrong.next().map(|(index, expected)| {
            format!(
                "{name}{} is {}, and should be {expected}; {} of {} elements are wrong",
                subscripts(&result.shape, index),
                result.show(index),
                wrong.count() + 1,
                result.len()
            )
        });
        Self { agreement: "equals the CPU reference".to_owned(), mismatch }
    }
}

/// Equality under which NaN matches NaN and nothing else.
fn same(x: f64, y: f64) -> bool {
    x == y || (x.is_nan() && y.is_nan())
}

/// A launch with no dynamic shared memory.
pub fn launch(
    ptx: &'static str,
    entry: impl Into<Cow<'static, str>>,
    grid: [u32; 3],
    block: [u32; 3],
    args: Vec<Arg>,
) -> Launch<'static> {
    Launch { ptx, entry: entry.into(), grid, block, dynamic_shared_bytes: 0, args }
}

/// How many blocks cover `count` items. Saturates, and is then refused as too large a grid.
pub fn blocks(count: usize, per_block: u32) -> u32 {
    count.div_ceil(per_block as usize).try_into().unwrap_or(u32::MAX)
}

pub fn pointer(buffer: BufferId, offset: usize) -> Arg {
    Arg::Pointer { buffer, offset }
}

pub fn usize_arg(value: usize) -> Arg {
    Arg::U64(value as u64)
}

/// The two parameters of `&buffer[offset..]`.
pub fn slice(plan: &Plan, buffer: BufferId, offset: usize) -> [Arg; 2] {
    let len: usize = plan.buffers[buffer.0].shape.iter().product();
    [pointer(buffer, offset), usize_arg(len - offset)]
}

/// A grid has at most this many blocks in y and in z.
pub const MAX_GRID_YZ: u32 = crate::validate::MAX_GRID[1];

/// Cuts `count` rows into ranges that one grid each can cover in y. A grid that the user chose
/// gets them all.
pub fn slabs(job: &Job, count: usize, per_block: u32) -> Vec<std::ops::Range<usize>> {
    let most = job.options.grid.map_or(MAX_GRID_YZ as usize * per_block as usize, |_| count);
    (0..count).step_by(most).map(|start| start..count.min(start + most)).collect()
}
