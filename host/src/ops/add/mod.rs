//! c[i] = a[i] + b[i], shared among threads in four ways.

use warplab_ops::add::{BLOCK, Entries, PER_THREAD as PER_THREAD_ENTRIES, launch, vectorised};
use warplab_ops::ptx;
use warplab_ops::sizes::MAX_PRINTED_LENGTH;
use warplab_runtime::raw::{Launch, blocks};

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Needs, Overrides, Shapes};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict, same};
use super::random::Values;
use super::shown::Shown;
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::scalar::{Element, Stored};
use crate::work::Work;

pub const KERNELS: &[&Kernel] =
    &[&SERIAL, &BLOCK_STRIDE, &GRID_STRIDE, &PER_THREAD, &VECTORISED, &FASTEST];

pub struct Add;

impl Operation for Add {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "vector-add",
            flags: &["a", "b"],
            inputs: &["a", "b"],
            rank: Rank::Vector,
            results: &["c"],
            parameters: "(a: &[T], b: &[T], c: *mut T)",
            size: ["N", "one number, the vectors' length"],
            examples: &[r#"--a "1 2 3" --b "10 20 30""#, "--size 1000"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        (sides.len() == 1).then(|| sides.to_vec())
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape), Layout::new(element, shape)]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(vec![Layout::new(element, shape)])
    }

    fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
        let (a, b) = (inputs[0].len(), inputs[1].len());
        if a != b {
            let cause = format!(
                "cannot add vectors of different lengths: a has {a} elements and b has {b}"
            );
            return Err(Error::Invalid(cause));
        }
        Ok(Problem::new(&Self, inputs[0].element, &[a], inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        // Flushing to zero, saturating, and a narrower type, in a kernel's main loop and in its tail.
        &[HardCases { values: Values::RANGE, shapes: &[&[3], &[1031]] }]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        let [a, b, c] = [&problem.inputs[0], &problem.inputs[1], &results[0]];
        match problem.element {
            Element::I32 => check(a, b, c, i32::wrapping_add),
            Element::F32 => check(a, b, c, |a: f32, b| a + b),
            other => unreachable!("no kernel adds {other}"),
        }
    }

    /// Lines such as `3 + 9 = 12`.
    fn show<'a>(&self, problem: &'a Problem, results: &'a [Array]) -> Vec<Shown<'a>> {
        let [a, b, c] = [&problem.inputs[0], &problem.inputs[1], &results[0]];
        let line = move |i| format!("{} + {} = {}", a.show(i), b.show(i), c.show(i));
        vec![if c.len() == 0 {
            Shown::Table("c", c)
        } else {
            Shown::Lines(c.len(), Box::new(line))
        }]
    }
}

fn check<T: Stored + Into<f64> + ToString>(
    a: &Array,
    b: &Array,
    c: &Array,
    add: impl Fn(T, T) -> T,
) -> Verdict {
    let [a, b, sums] = [a, b, c].map(Array::values::<T>);
    Verdict::exact("c", c, |i| {
        let sum = add(a[i], b[i]);
        (!same(sums[i].into(), sum.into())).then(|| sum.to_string())
    })
}

const fn kernel(name: &'static str, summary: &'static str, method: Method) -> Kernel {
    Kernel {
        name,
        summary,
        method,
        operation: &Add,
        types: &[Element::F32, Element::I32],
        is_tuned: false,
        tensor_cores: false,
        any_tile: None,
        needs: Needs::AtLeast(75),
        flags: &[],
        example: squares,
        shapes: SHAPES,
        benchmarks: &[LONG],
        simulated_rate: 1e7,
        simulated_least: &[],
    }
}

/// The most that an SM holds at once.
const RESIDENT_THREADS: u32 = 2048;

const LONG: Benchmark = Benchmark::at(&[1 << 28]);
/// For the kernels that leave most of a GPU idle.
const SHORT: Benchmark = Benchmark::at(&[1 << 20]);

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0], &[1], &[2], &[3], &[4], &[5], &[7], &[8], &[9], &[10], &[31], &[32], &[33], &[255],
        &[256], &[257], &[1023], &[1024], &[1025], &[4099], &[10_002],
    ],
    on_gpu: &[&[1_000_003], &[1 << 22]],
    extra: &[],
    extra_on_gpu: &[],
};

pub static FASTEST: Kernel = kernel(
    "vector-add",
    "Adds two vectors with the fastest kernel for this device",
    Method::Choose(|_, _, _| &VECTORISED),
);

static SERIAL: Kernel = Kernel {
    flags: &[Flag::Ptx],
    benchmarks: &[SHORT],
    simulated_rate: 2e6,
    ..kernel(
        "add-serial",
        "Adds two vectors: one thread loops over everything",
        Method::Launch(|job| add(job, ["add_serial_f32", "add_serial_i32"], 1, |_| 1)),
    )
};

static BLOCK_STRIDE: Kernel = Kernel {
    flags: &[Flag::Block, Flag::Ptx],
    benchmarks: &[SHORT],
    ..kernel(
        "add-block-stride",
        "Adds two vectors: one block, and each thread steps by the block's size",
        Method::Launch(|job| {
            add(job, ["add_block_stride_f32", "add_block_stride_i32"], block_size(job), |_| 1)
        }),
    )
};

static GRID_STRIDE: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    ..kernel(
        "add-grid-stride",
        "Adds two vectors: each thread steps by the grid's size, and prints it",
        Method::Launch(|job| {
            // Where every thread prints a line, the grid stays small. Otherwise it fills the device.
            let prints = job.shape[0] <= MAX_PRINTED_LENGTH;
            let full = |threads: u32| {
                job.stream.info().sm_count * (RESIDENT_THREADS / threads.max(32)).max(1)
            };
            add(job, ["add_grid_stride_f32", "add_grid_stride_i32"], block_size(job), |threads| {
                if prints { 2 } else { full(threads) }
            })
        }),
    )
};

static PER_THREAD: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: million,
    benchmarks: &[
        LONG,
        LONG.with_block(32, 1),
        LONG.with_block(64, 1),
        LONG.with_block(128, 1),
        LONG.with_block(256, 1),
        LONG.with_block(1024, 1),
    ],
    ..kernel(
        "add-per-thread",
        "Adds two vectors: one thread per element, guarded",
        Method::Launch(|job| {
            add(job, PER_THREAD_ENTRIES, 256, |threads| blocks(job.shape[0], threads))
        }),
    )
};

static VECTORISED: Kernel = Kernel {
    is_tuned: true,
    flags: &[Flag::Block],
    ..kernel(
        "add-vectorised",
        "Adds two vectors: each thread takes four elements with 16-byte accesses",
        Method::Launch(|job| {
            let (c, block) = (job.output("c", job.shape)?, job.overrides.block.unwrap_or(BLOCK));
            Ok(Work::new(
                [vectorised([&job.inputs[0], &job.inputs[1], &c].map(Clone::clone), block)],
                [c],
            ))
        }),
    )
};

/// Few threads for a short vector, so that the stride shows.
fn block_size(job: &Job) -> u32 {
    if job.shape[0] <= 64 { 4 } else { 256 }
}

/// `grid` turns the threads in a block into the blocks in the grid.
fn add(job: &Job, kernel: Entries, threads: u32, grid: impl Fn(u32) -> u32) -> Result<Work> {
    let (c, block) = (job.output("c", job.shape)?, job.overrides.block.unwrap_or([threads, 1, 1]));
    let buffers = [&job.inputs[0], &job.inputs[1], &c].map(Clone::clone);
    let launch = launch(&ptx::TEACHING, kernel, buffers, grid(block[0]), block);
    Ok(Work::new([job.regrid(launch)], [c]))
}

/// a[i] = i and b[i] = i².
fn squares(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[10], 0..10)?;
    let b = Array::from_values(&[10], (0..10).map(|i| i * i))?;
    Ok((Add.pose(vec![a, b])?, overrides))
}

/// a[i] = i and b[i] = 2i, in f32.
fn million(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let multiples = |of: f32| Array::from_values(&[1_000_000], (0..).map(|i| i as f32 * of));
    Ok((Add.pose(vec![multiples(1.0)?, multiples(2.0)?])?, overrides))
}
