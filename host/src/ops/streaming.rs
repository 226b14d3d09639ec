//! What the sum, the scan, the transpose, the histogram and softmax have in common: one input, and memory as their limit.

use warplab_ops::ptx::row_of;
use warplab_ops::sizes::streaming::THREADS;

use super::kernel::{Benchmark, Job, Kernel, Method, Needs, Overrides, Shapes};
use super::operation::{Operation, Problem};
use crate::array::Array;
use crate::error::Result;
use crate::scalar::Element;

/// Around the sizes of a warp, a block, a tile, and a block of blocks.
#[rustfmt::skip]
const LENGTHS: Shapes = Shapes {
    everywhere: &[
        &[0], &[1], &[2], &[3], &[7], &[8], &[9], &[31], &[32], &[33], &[255], &[256], &[257],
        &[1000], &[8191], &[8192], &[8193], &[16_391], &[65_537],
    ],
    on_gpu: &[&[1_000_003], &[1 << 23], &[(1 << 23) + 8193]],
    extra: &[],
    extra_on_gpu: &[],
};

pub const LONG: Benchmark = Benchmark::at(&[1 << 28]);

/// An entry for an operation on a vector of f32. Others say how they differ from this.
pub const fn entry(
    operation: &'static dyn Operation,
    example: fn(Overrides) -> Result<(Problem, Overrides)>,
    [name, summary]: [&'static str; 2],
    method: Method,
) -> Kernel {
    Kernel {
        name,
        summary,
        method,
        operation,
        example,
        types: &[Element::F32],
        is_tuned: false,
        tensor_cores: false,
        any_tile: None,
        needs: Needs::AtLeast(75),
        flags: &[],
        shapes: LENGTHS,
        benchmarks: &[LONG],
        simulated_rate: 7e6,
        simulated_least: &[],
    }
}

/// An array of any shape, as one long vector.
pub fn flattened(operation: &'static dyn Operation, mut inputs: Vec<Array>) -> Problem {
    let shape = [inputs[0].len()];
    inputs[0].shape = shape.to_vec();
    Problem::new(operation, inputs[0].element, &shape, inputs)
}

/// Rows and columns. One number stands for a square.
pub fn matrix_shape(sides: &[usize]) -> Option<Vec<usize>> {
    match *sides {
        [side] => Some(vec![side; 2]),
        [_, _] => Some(sides.to_vec()),
        _ => None,
    }
}

/// That of a kernel which works with any block, as the user may want it.
pub fn any_block(job: &Job) -> [u32; 3] {
    job.overrides.block.unwrap_or(row_of(THREADS))
}
