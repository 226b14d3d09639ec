//! b[j][i] = a[i][j]

use warplab_ptx::launch::MAX_GRID;

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides, Planned, Shapes};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict, same};
use super::random::Values;
use super::streaming::{entry, launch_freely, matrix_shape};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::plan::{Launch, Plan, Role, blocks, launch, pointer, slice, usize_arg};
use crate::ptx;
use crate::scalar::Element;
use crate::sizes::streaming::{ROWS_AT_ONCE, SIDE};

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
        // In a very thin matrix, most of each square would be empty.
        Method::Choose(
            |_, _, shape| if shape.iter().any(|&side| side < 8) { &NAIVE } else { &TILED },
        ),
    )
};

static FASTEST: Kernel = CHOOSER;

static NAIVE: Kernel = Kernel {
    name: "transpose-naive",
    summary: "Transposes a matrix: one thread for each element, reading down the columns",
    method: Method::Plan(|job, plan| transpose(job, plan, false)),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    ..CHOOSER
};

static TILED: Kernel = Kernel {
    name: "transpose-tiled",
    summary: "Transposes a matrix: each block turns a square over in shared memory",
    // A grid has no room for the squares of a wider matrix.
    method: Method::Plan(|job, plan| {
        transpose(job, plan, job.shape[1] <= MAX_GRID[1] as usize * SIDE)
    }),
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

fn transpose(job: &Job, plan: &mut Plan, in_squares: bool) -> Result<Planned> {
    let [rows, cols] = job.sides();
    let b = plan.add_buffer("b", job.element, &[cols, rows], Role::Output);
    let mut args = slice(plan, job.inputs[0], 0).to_vec();
    args.extend([pointer(b, 0), usize_arg(rows), usize_arg(cols)]);
    if in_squares {
        let side = SIDE as u32;
        let (grid, block) =
            ([blocks(rows, side), blocks(cols, side), 1], [side, ROWS_AT_ONCE as u32, 1]);
        plan.launches.push(launch(&ptx::STREAMING, "transpose_tiled", grid, block, args));
    } else {
        launch_freely(
            job,
            plan,
            "transpose_naive",
            |threads| blocks(rows * cols, threads),
            &[&args],
        );
    }
    Ok(b.into())
}

fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[3, 4], (1..=12_u8).map(f32::from))?;
    Ok((Transpose.pose(vec![a])?, overrides))
}
