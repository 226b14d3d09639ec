//! Counts how often each of the 256 values of a byte occurs.

use warplab_ops::histogram::private;
use warplab_ops::ptx::streaming;
use warplab_ops::sizes::streaming::BINS;
use warplab_runtime::raw::{AnyBuffer, Arg, Launch, Start};

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::random::Pattern;
use super::random::Values::{Equal, Normal, Peak, Zeros};
use super::shown::Shown;
use super::streaming::{LONG, any_block, entry, flattened};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::scalar::Element;
use crate::work::Work;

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
        problem.inputs[0].values::<u8>().iter().for_each(|&byte| expected[byte as usize] += 1);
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
    method: Method::Launch(|job| {
        count(job, |a, counts| {
            let (block, args) = (any_block(job), [&Arg::slice(a, 0)[..], &Arg::slice(counts, 0)]);
            streaming("histogram_atomic", a.len().div_ceil(block[0] as usize), block, args)
        })
    }),
    flags: &[Flag::Block, Flag::Ptx],
    ..CHOOSER
};

static PRIVATE: Kernel = Kernel {
    name: "histogram-private",
    summary: "Counts bytes: each block in shared memory first, with a column for each lane",
    method: Method::Launch(|job| count(job, |a, counts| private(job.stream, a, counts))),
    is_tuned: true,
    ..CHOOSER
};

fn count(job: &Job, launch: impl Fn(&AnyBuffer, &AnyBuffer) -> Launch) -> Result<Work> {
    let counts = job.stream.allocate("counts", Element::U64, &[BINS], Start::Zeros)?;
    Ok(Work::new([job.regrid(launch(&job.inputs[0], &counts))], [counts]))
}

/// The first digits of π.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let digits = b"31415926535897932384626433832795".map(|digit| digit - b'0');
    Ok((Histogram.pose(vec![Array::from_values(&[digits.len()], digits)?])?, overrides))
}
