//! Adds up every element of an array.

use super::kernel::{Flag, Job, Kernel, Method, Overrides, Planned};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::rounded::{self, Expected};
use super::streaming::{entry, flattened, launch_freely};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::plan::{Launch, Plan, Role, blocks, slice};
use crate::scalar::Element;
use crate::sizes::streaming::{THREADS, TILE_ITEMS};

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
        Method::Plan(|job, plan| {
            let threads = job.overrides.block.map_or(THREADS, |[x, ..]| x as usize);
            rounds(job, plan, "sum_tree", threads)
        }),
    )
};

static SHUFFLE: Kernel = Kernel {
    is_tuned: true,
    ..entry(
        &Sum,
        example,
        ["sum-shuffle", "Adds up an array: 32 values in each thread's registers, then shuffles"],
        Method::Plan(|job, plan| rounds(job, plan, "sum_shuffle", TILE_ITEMS)),
    )
};

/// Each launch leaves one total for each block, until there is only one.
fn rounds(job: &Job, plan: &mut Plan, entry: &str, per_block: usize) -> Result<Planned> {
    if per_block < 2 || job.overrides.grid.is_some() {
        let cause =
            "a sum needs blocks of 2 threads or more, and works out each launch's grid itself";
        return Err(Error::Invalid(cause.to_owned()));
    }
    let (mut values, [mut count]) = (job.inputs[0], job.sides());
    loop {
        count = count.div_ceil(per_block);
        let (name, role) =
            if count == 1 { ("total", Role::Output) } else { ("totals", Role::Scratch) };
        let totals = plan.add_buffer(name, job.element, &[count], role);
        let (from, to) = (slice(plan, values, 0), slice(plan, totals, 0));
        launch_freely(job, plan, entry, |_| blocks(count, 1), &[&from, &to]);
        if count == 1 {
            return Ok(totals.into());
        }
        values = totals;
    }
}

/// 1 + 2 + ... + 100
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[100], (1..=100_u8).map(f32::from))?;
    Ok((Sum.pose(vec![a])?, overrides))
}
