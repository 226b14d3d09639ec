//! b[j][i] = a[i][j]

use warplab_ops::sizes::streaming::SIDE;
use warplab_ops::transpose::{in_squares, is_thin, one_each};
use warplab_runtime::raw::{AnyBuffer, Launch};

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides, Shapes};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict, same};
use super::random::Values;
use super::streaming::{any_block, entry, matrix_shape};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&NAIVE, &TILED, &FASTEST];

struct Transpose;

impl Operation for Transpose {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "transpose",
            flags: &["a"],
            inputs: &["a"],
            rank: Rank::Matrix,
            results: &["b"],
            parameters: "(a: &[f32], b: *mut f32, rows: usize, cols: usize)",
            size: ["ROWSxCOLS"; 2],
            examples: &[r#"--a "1 2 3; 4 5 6""#, "--size 100x70"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        matrix_shape(sides)
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape)]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(vec![Layout::new(element, &[shape[1], shape[0]])])
    }

    /// A vector is one row.
    fn pose(&self, mut inputs: Vec<Array>) -> Result<Problem> {
        if let [cols] = inputs[0].shape[..] {
            inputs[0].shape = vec![1, cols];
        }
        Ok(Problem::new(&Self, inputs[0].element, &inputs[0].shape.clone(), inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        // Arithmetic or a narrower type on the way, and a value that is taken to mean "empty".
        &[HardCases { values: Values::RANGE, shapes: &[&[2, 3], &[65, 67]] }]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        let (rows, cols) = (problem.shape[0], problem.shape[1]);
        let (a, b) = (problem.inputs[0].values::<f32>(), results[0].values::<f32>());
        Verdict::exact("b", &results[0], |n| {
            let expected = a[n % rows * cols + n / rows];
            (!same(b[n].into(), expected.into())).then(|| expected.to_string())
        })
    }
}

const CHOOSER: Kernel = Kernel {
    shapes: SHAPES,
    benchmarks: &[Benchmark::at(&[1 << 14, 1 << 14])],
    ..entry(
        &Transpose,
        example,
        ["transpose", "Transposes a matrix with the fastest kernel for its shape"],
        Method::Choose(|_, _, shape| if is_thin(shape) { &NAIVE } else { &TILED }),
    )
};

static FASTEST: Kernel = CHOOSER;

static NAIVE: Kernel = Kernel {
    name: "transpose-naive",
    summary: "Transposes a matrix: one thread for each element, reading down the columns",
    method: Method::Launch(|job| transpose(job, |a, b| one_each(a, b, any_block(job)))),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    ..CHOOSER
};

static TILED: Kernel = Kernel {
    name: "transpose-tiled",
    summary: "Transposes a matrix: each block turns a square over in shared memory",
    method: Method::Launch(|job| transpose(job, in_squares)),
    is_tuned: true,
    simulated_least: &[SIDE, SIDE],
    ..CHOOSER
};

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0, 3], &[1, 1], &[1, 2], &[2, 1], &[2, 2], &[2, 3], &[3, 2], &[1, 70], &[70, 1], &[9, 8],
        &[31, 33], &[64, 64], &[63, 65], &[65, 63], &[130, 67],
    ],
    on_gpu: &[&[1921, 1081], &[8, 4_200_000], &[4_200_000, 8]],
    extra: &[],
    extra_on_gpu: &[],
};

fn transpose(job: &Job, launch: impl Fn(&AnyBuffer, &AnyBuffer) -> Launch) -> Result<Work> {
    let [rows, cols] = job.sides();
    let b = job.output("b", &[cols, rows])?;
    Ok(Work::new([job.regrid(launch(&job.inputs[0], &b))], [b]))
}

fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[3, 4], (1..=12_u8).map(f32::from))?;
    Ok((Transpose.pose(vec![a])?, overrides))
}
