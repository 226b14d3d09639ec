//! b = exp(a) / Σ exp(a), along each row.

use warplab_ops::softmax::{LONGEST_HELD, in_registers, in_three_passes};
use warplab_runtime::raw::{AnyBuffer, Launch};

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides, Shapes};
use super::operation::{HardCases, Layout, Operation, Packaging, Problem, Usage, Verdict};
use super::random::Values::{Equal, Large, Masked, Negative, OneNan, Peak};
use super::rounded::{self, Expected, ROUNDING, sum_error};
use super::streaming::{any_block, entry, matrix_shape};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&ROWS, &REGISTERS, &FASTEST];

struct Softmax;

impl Operation for Softmax {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "softmax",
            flags: &["a"],
            inputs: &["a"],
            rank: Rank::Any,
            results: &["b"],
            parameters: "(a: &[f32], b: &mut [f32], cols: usize), with a block for each row",
            size: ["ROWSxCOLS"; 2],
            examples: &[r#"--a "1 2 3; 0 0 0""#, "--size 8x1000"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        matrix_shape(sides)
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape)]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(self.inputs(element, shape))
    }

    /// The rows of an array of any shape lie along its last axis.
    fn pose(&self, mut inputs: Vec<Array>) -> Result<Problem> {
        let shape = inputs[0].shape.clone();
        let (&cols, others) = shape.split_last().unwrap_or((&1, &[]));
        let matrix = [others.iter().product(), cols];
        inputs[0].shape = matrix.to_vec();
        let whole = shape.clone();
        let restore = Box::new(move |b: Array| Ok(Array { shape: whole.clone(), ..b }));
        let problem = Problem::new(&Self, inputs[0].element, &matrix, inputs);
        Ok(Problem { packaging: Some(Packaging { shape, restore }), ..problem })
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        &[
            // A maximum that starts at a number, a sum that overflows, and -infinity less -infinity.
            HardCases {
                values: &[Negative, Equal, Masked, Peak, Large, OneNan],
                shapes: &[&[4, 3], &[4, 1091]],
            },
            // A maximum that misses a lane or a warp, or the end of a long row.
            HardCases { values: &[Peak], shapes: &[&[34, 1091], &[1, 32_769]] },
            HardCases { values: &[Negative], shapes: &[&[1, 32_769]] },
        ]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        rounded::verdict("b", &results[0], reference(problem))
    }

    fn error(&self, problem: &Problem, results: &[Array]) -> f64 {
        rounded::error(&results[0], reference(problem))
    }
}

fn reference(problem: &Problem) -> impl Iterator<Item = Expected> {
    problem.inputs[0].values::<f32>().chunks(problem.shape[1].max(1)).flat_map(|row| {
        let greatest = f64::from(row.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let exponents = row.iter().map(move |&x| f64::from(x) - greatest);
        let powers: Vec<f64> = exponents.clone().map(f64::exp).collect();
        let total: f64 = powers.iter().sum();
        exponents.zip(powers).map(move |(exponent, power)| {
            let value = power / total;
            // Rounding an exponent moves its power by that share of the exponent, and a kernel may
            // scale a value by log₂(e) before it takes the greatest off.
            let of_exp = 4.0 * exponent.abs().min(200.0) + 2.0 * greatest.abs().min(256.0) + 64.0;
            // A thread may add its part of a long row one by one.
            let share = (of_exp + (row.len() / 32) as f64) * ROUNDING + sum_error(row.len());
            // Where one power is all of the total, its error cancels and only the division's is left.
            let near_one = 8.0 * ROUNDING + 2.0 * (1.0 - value);
            // What is subnormal may be flushed to zero.
            let slack = (share * value).min(near_one) + f64::from(f32::MIN_POSITIVE);
            Expected { value, slack, overflows: [false; 2] }
        })
    })
}

const CHOOSER: Kernel = Kernel {
    shapes: SHAPES,
    benchmarks: &[
        Benchmark::at(&[1 << 18, 1 << 10]),
        Benchmark::at(&[1 << 16, 1 << 12]),
        Benchmark::at(&[12_000, 22_369]),
        Benchmark::at(&[1 << 13, 1 << 15]),
    ],
    simulated_least: &[1, 512],
    ..entry(
        &Softmax,
        example,
        ["softmax", "The softmax of each row, with the fastest kernel for its length"],
        Method::Choose(|_, _, shape| if shape[1] <= LONGEST_HELD { &REGISTERS } else { &ROWS }),
    )
};

static FASTEST: Kernel = CHOOSER;

static ROWS: Kernel = Kernel {
    name: "softmax-rows",
    summary: "The softmax of each row: a block reads its row three times",
    method: Method::Launch(|job| softmax(job, |a, b| in_three_passes(a, b, any_block(job)))),
    flags: &[Flag::Block, Flag::Ptx],
    ..CHOOSER
};

static REGISTERS: Kernel = Kernel {
    name: "softmax-registers",
    summary: "The softmax of each row: a block reads its row once, into registers",
    method: Method::Launch(|job| softmax(job, in_registers)),
    is_tuned: true,
    ..CHOOSER
};

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0, 3], &[2, 0], &[1, 1], &[2, 1], &[1, 2], &[2, 3], &[3, 2], &[2, 31], &[2, 32], &[2, 33],
        &[3, 255], &[4, 257], &[2, 1024], &[2, 1025], &[2, 2049], &[2, 4097], &[2, 8193],
        &[1, 32_768], &[2, 16_385], &[2, 32_769],
    ],
    on_gpu: &[&[70_000, 10], &[300, 32_768], &[3, 1_000_003]],
    extra: &[],
    extra_on_gpu: &[],
};

fn softmax(job: &Job, launch: impl Fn(&AnyBuffer, &AnyBuffer) -> Launch) -> Result<Work> {
    let b = job.output("b", job.shape)?;
    Ok(Work::new([job.regrid(launch(&job.inputs[0], &b))], [b]))
}

/// The last row would overflow exp, if its greatest value were not taken off.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let rows = [[0.0_f32; 4], [1.0, 2.0, 3.0, 4.0], [1001.0, 1002.0, 1003.0, 1004.0]];
    Ok((Softmax.pose(vec![Array::from_values(&[3, 4], rows.concat())?])?, overrides))
}
