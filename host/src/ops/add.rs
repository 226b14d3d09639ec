//! c[i] = a[i] + b[i], shared among threads in four ways.

use super::{Job, Operation, Options, Planned, Problem, Verdict};
use super::{blocks, launch, pointer, same, slice};
use crate::array::Array;
use crate::catalogue::{Flag, Kernel, Method, Needs, Shapes};
use crate::error::{Error, Result};
use crate::launch::{Element, Plan, Role};
use crate::ptx;
use crate::tilings::{ADD_WIDTH, STREAMING_THREADS};

pub const DEFAULTS: Kernel = Kernel {
    name: "vector-add",
    summary: "Adds two vectors with the fastest kernel for this device",
    operation: Operation::VectorAdd,
    types: &[Element::F32, Element::I32],
    tensor_cores: false,
    needs: Needs::AtLeast(75),
    flags: &[],
    example: squares,
    shapes: SHAPES,
    simulated_rate: 4e6,
    method: Method::Choose(|_, _, _| &VECTORISED),
};

#[rustfmt::skip]
pub const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0], &[1], &[2], &[3], &[4], &[5], &[7], &[8], &[9], &[10], &[31], &[32], &[33], &[255],
        &[256], &[257], &[1023], &[1024], &[1025], &[4099], &[10_002],
    ],
    on_gpu: &[&[1_000_003], &[1 << 22]],
    extra: &[],
    extra_on_gpu: &[],
};

pub static FASTEST: Kernel = DEFAULTS;

pub static SERIAL: Kernel = Kernel {
    name: "add-serial",
    summary: "Adds two vectors: one thread loops over everything",
    flags: &[Flag::Ptx],
    simulated_rate: 8e5,
    method: Method::Plan(|job, plan| add(job, plan, "add_serial", 1, |_| 1)),
    ..DEFAULTS
};

pub static BLOCK_STRIDE: Kernel = Kernel {
    name: "add-block-stride",
    summary: "Adds two vectors: one block, and each thread steps by the block's size",
    flags: &[Flag::Block, Flag::Ptx],
    method: Method::Plan(|job, plan| add(job, plan, "add_block_stride", block_size(job), |_| 1)),
    ..DEFAULTS
};

pub static GRID_STRIDE: Kernel = Kernel {
    name: "add-grid-stride",
    summary: "Adds two vectors: each thread steps by the grid's size, and prints it",
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    // Every thread prints a line, so the grid stays small.
    method: Method::Plan(|job, plan| add(job, plan, "add_grid_stride", block_size(job), |_| 2)),
    ..DEFAULTS
};

pub static PER_THREAD: Kernel = Kernel {
    name: "add-per-thread",
    summary: "Adds two vectors: one thread per element, guarded",
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: million,
    method: Method::Plan(|job, plan| {
        add(job, plan, "add_per_thread", 256, |threads| blocks(job.shape[0], threads))
    }),
    ..DEFAULTS
};

pub static VECTORISED: Kernel = Kernel {
    name: "add-vectorised",
    summary: "Adds two vectors: each thread takes four elements with 16-byte accesses",
    flags: &[Flag::Block],
    method: Method::Plan(|job, plan| {
        let quads = job.shape[0].div_ceil(ADD_WIDTH);
        let threads = STREAMING_THREADS as u32;
        let planned = add(job, plan, "add_vectorised", threads, |threads| blocks(quads, threads))?;
        plan.launches[0].ptx = ptx::TURING;
        Ok(planned)
    }),
    ..DEFAULTS
};

/// Few threads for a short vector, so that the stride shows.
fn block_size(job: &Job) -> u32 {
    if job.shape[0] <= 64 { 4 } else { 256 }
}

/// `grid` turns the threads in a block into the blocks in the grid.
fn add(
    job: &Job,
    plan: &mut Plan,
    entry: &str,
    threads: u32,
    grid: impl Fn(u32) -> u32,
) -> Result<Planned> {
    let c = plan.add_buffer("c", job.element, job.shape, Role::Output);
    let block = job.options.block.unwrap_or([threads, 1, 1]);
    let grid = job.options.grid.unwrap_or([grid(block[0]), 1, 1]);
    let mut args = [slice(plan, job.inputs[0], 0), slice(plan, job.inputs[1], 0)].concat();
    args.push(pointer(c, 0));
    let entry = format!("{entry}_{}", job.element);
    plan.launches.push(launch(ptx::TEACHING, entry, grid, block, args));
    Ok(c.into())
}

/// a[i] = i and b[i] = i².
fn squares() -> Result<(Problem, Options)> {
    let a = Array::from_values(&[10], 0..10)?;
    let b = Array::from_values(&[10], (0..10).map(|i| i * i))?;
    Ok((problem(a, b)?, Options::default()))
}

/// a[i] = i and b[i] = 2i, in f32.
fn million() -> Result<(Problem, Options)> {
    let multiples = |of: f32| Array::from_values(&[1_000_000], (0..).map(|i| i as f32 * of));
    Ok((problem(multiples(1.0)?, multiples(2.0)?)?, Options::default()))
}

/// Takes two 1-D arrays of one type.
pub fn problem(a: Array, b: Array) -> Result<Problem> {
    if a.shape != b.shape {
        return Err(Error::Invalid(format!(
            "cannot add vectors of different lengths: a has {} elements and b has {}",
            a.len(),
            b.len()
        )));
    }
    let (element, shape) = (a.element, a.shape.clone());
    Ok(Problem { operation: Operation::VectorAdd, element, shape, inputs: vec![a, b] })
}

pub fn check(problem: &Problem, result: &Array) -> Verdict {
    let (a, b) = (&problem.inputs[0], &problem.inputs[1]);
    if problem.element == Element::I32 {
        let (a, b, c) = (a.values::<i32>(), b.values::<i32>(), result.values::<i32>());
        Verdict::exact("c", result, |i| {
            let sum = a[i].wrapping_add(b[i]);
            (c[i] != sum).then(|| sum.to_string())
        })
    } else {
        let (a, b, c) = (a.values::<f32>(), b.values::<f32>(), result.values::<f32>());
        Verdict::exact("c", result, |i| {
            let sum = (f64::from(a[i]) + f64::from(b[i])) as f32;
            (!same(c[i].into(), sum.into())).then(|| sum.to_string())
        })
    }
}
