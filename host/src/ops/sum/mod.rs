//! Adds up every element of an array.

use warplab_ops::sum;
use warplab_runtime::raw::Launch;

use super::kernel::{Flag, Job, Kernel, Method, Overrides};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::rounded::{self, Expected};
use super::streaming::{any_block, entry, flattened};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&TREE, &SHUFFLE, &FASTEST];

struct Sum;

impl Operation for Sum {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "sum",
            flags: &["a"],
            inputs: &["a"],
            rank: Rank::Any,
            results: &["total"],
            parameters: "(a: &[f32], totals: &mut [f32]), with a total for each block",
            size: ["N", "one number, the vector's length"],
            examples: &[r#"--a "1 2 3""#, "--size 100000"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        (sides.len() == 1).then(|| sides.to_vec())
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape)]
    }

    fn results(&self, element: Element, _: &[usize]) -> Result<Vec<Layout>> {
        Ok(vec![Layout::new(element, &[1])])
    }

    fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
        Ok(flattened(&Self, inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        rounded::HARD_SUMS
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        rounded::verdict("total", &results[0], reference(problem))
    }

    fn exact_twin(&self, problem: &Problem) -> Result<Option<Problem>> {
        rounded::summable_twin(problem)
    }

    fn error(&self, problem: &Problem, results: &[Array]) -> f64 {
        rounded::error(&results[0], reference(problem))
    }
}

fn reference(problem: &Problem) -> impl Iterator<Item = Expected> {
    let total = rounded::running_sums(problem.inputs[0].values()).last();
    std::iter::once(total.unwrap_or_default())
}

static FASTEST: Kernel = entry(
    &Sum,
    example,
    ["sum", "Adds up an array with the fastest kernel"],
    Method::Choose(|_, _, _| &SHUFFLE),
);

static TREE: Kernel = Kernel {
    flags: &[Flag::Ptx],
    ..entry(
        &Sum,
        example,
        ["sum-tree", "Adds up an array: each block halves its values in shared memory"],
        Method::Launch(tree),
    )
};

static SHUFFLE: Kernel = Kernel {
    is_tuned: true,
    ..entry(
        &Sum,
        example,
        ["sum-shuffle", "Adds up an array: 32 values in each thread's registers, then shuffles"],
        Method::Launch(|job| {
            let total = job.output("total", &[1])?;
            Ok(Work::new(sum::by_shuffles(job.stream, &job.inputs[0], &total)?, [total]))
        }),
    )
};

fn tree(job: &Job) -> Result<Work> {
    let block = any_block(job);
    if block[0] < 2 || job.overrides.grid.is_some() {
        let cause =
            "a sum needs blocks of 2 threads or more, and works out each launch's grid itself";
        return Err(Error::Invalid(cause.to_owned()));
    }
    let (a, total) = (&job.inputs[0], job.output("total", &[1])?);
    Ok(Work::new(
        sum::rounds(job.stream, "sum_tree", (block, block[0] as usize), a, &total)?,
        [total],
    ))
}

/// 1 + 2 + ... + 100
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[100], (1..=100_u8).map(f32::from))?;
    Ok((Sum.pose(vec![a])?, overrides))
}
