//! Counts how often each of the 256 values of a byte occurs.

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides, Planned};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::random::Pattern;
use super::random::Values::{Equal, Normal, Peak, Zeros};
use super::shown::Shown;
use super::streaming::{LONG, entry, flattened, launch_blocks, launch_freely};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::plan::{Arg, BufferId, Launch, Plan, Role, blocks, slice};
use crate::scalar::Element;
use crate::sizes::streaming::{BINS, COUNTING_THREADS, WORDS};

pub const KERNELS: &[&Kernel] = &[&ATOMIC, &PRIVATE, &FASTEST];

struct Histogram;

impl Operation for Histogram {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "histogram",
            flags: &["a"],
            inputs: &["a"],
            rank: Rank::Any,
            results: &["counts"],
            parameters: "(a: &[u8], counts: &[Atomic<u64>])",
            size: ["N", "one number, how many bytes"],
            examples: &[r#"--a "3 1 4 1 5""#, "--a photo.jpg --out counts.csv"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        (sides.len() == 1).then(|| sides.to_vec())
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape)]
    }

    fn results(&self, _: Element, _: &[usize]) -> Result<Vec<Layout>> {
        Ok(vec![Layout::new(Element::U64, &[BINS])])
    }

    fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
        Ok(flattened(&Self, inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        &[
            // The first bin and the last, a signed byte, and lanes that pool their counts.
            HardCases { values: &[Normal, Zeros, Equal, Peak], shapes: &[&[3], &[1031]] },
            // Every bin, and a count of more than 16 bits.
            HardCases { values: &[Normal], shapes: &[&[8193]] },
            HardCases { values: &[Equal], shapes: &[&[65_537]] },
        ]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        let (mut expected, counts) = ([0_u64; BINS], results[0].values::<u64>());
        for &byte in problem.inputs[0].values::<u8>() {
            expected[usize::from(byte)] += 1;
        }
        Verdict::exact("counts", &results[0], |bin| {
            (counts[bin] != expected[bin]).then(|| expected[bin].to_string())
        })
    }

    /// A line for each byte that occurs.
    fn show<'a>(&self, _: &'a Problem, results: &'a [Array]) -> Vec<Shown<'a>> {
        let counts = results[0].values::<u64>();
        let bins: Vec<usize> = (0..BINS).filter(|&bin| counts[bin] > 0).collect();
        vec![match bins.len() {
            0 => Shown::Table("counts", &results[0]),
            lines => {
                let line = move |n: usize| format!("counts[{}] = {}", bins[n], counts[bins[n]]);
                Shown::Lines(lines, Box::new(line))
            }
        }]
    }
}

const CHOOSER: Kernel = Kernel {
    types: &[Element::U8],
    benchmarks: &[LONG, Benchmark { pattern: Some(Pattern::Equal), ..LONG }],
    ..entry(
        &Histogram,
        example,
        ["histogram", "Counts bytes into 256 bins with the fastest kernel"],
        Method::Choose(|_, _, _| &PRIVATE),
    )
};

static FASTEST: Kernel = CHOOSER;

static ATOMIC: Kernel = Kernel {
    name: "histogram-atomic",
    summary: "Counts bytes: one thread for each, adding to global memory",
    method: Method::Plan(|job, plan| {
        let (counts, args) = arguments(job, plan);
        launch_freely(
            job,
            plan,
            "histogram_atomic",
            |threads| blocks(job.shape[0], threads),
            &[&args],
        );
        Ok(counts.into())
    }),
    flags: &[Flag::Block, Flag::Ptx],
    ..CHOOSER
};

static PRIVATE: Kernel = Kernel {
    name: "histogram-private",
    summary: "Counts bytes: each block in shared memory first, with a column for each lane",
    method: Method::Plan(private),
    is_tuned: true,
    ..CHOOSER
};

/// A block pays for clearing and adding up its columns, so there are only as many as run at once.
fn private(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let (counts, args) = arguments(job, plan);
    let needed = job.shape[0].div_ceil(COUNTING_THREADS * WORDS * size_of::<u64>());
    let count = needed.min(4 * job.device.sm_count as usize);
    launch_blocks(plan, "histogram_private", count, COUNTING_THREADS, &[&args]);
    Ok(counts.into())
}

fn arguments(job: &Job, plan: &mut Plan) -> (BufferId, Vec<Arg>) {
    let counts = plan.add_buffer("counts", Element::U64, &[BINS], Role::Zeroed);
    (counts, [slice(plan, job.inputs[0], 0), slice(plan, counts, 0)].concat())
}

/// The first digits of π.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let digits = b"31415926535897932384626433832795".map(|digit| digit - b'0');
    Ok((Histogram.pose(vec![Array::from_values(&[digits.len()], digits)?])?, overrides))
}
