//! The library of a crate from `warplab new`: a kernel for each form that a signature can take.

#![no_std]
#![forbid(unsafe_code)]

use kit::prelude::*;
use kit::raw::Bf16;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 3],
    pub mass: f32,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Step {
    pub shift: [f32; 3],
    pub times: u32,
}

/// Structs by value and in a buffer, which is updated in place.
#[kernel]
pub fn advance(step: Step, forwards: bool, mut particles: Output<Particle>) {
    let times = if forwards { step.times as f32 } else { -(step.times as f32) };
    particles
        .for_each(|_, it| (0..3).for_each(|axis| it.position[axis] += step.shift[axis] * times));
}

#[kernel]
pub fn axpy(
    a: f32,
    #[shape(n as usize)] x: &[f32],
    #[shape(n as usize)] mut y: Output<f32>,
    n: u8,
) {
    y.for_each(|i, y| *y += a * x[i]);
}

#[kernel]
pub fn differences(a: &[i32], #[shape(a.len() - 1)] mut out: Output<i32>) {
    out.fill(|i| a[i + 1] - a[i]);
}

#[kernel]
pub fn histogram(values: &[u32], bins: &[Atomic<u32>]) {
    if let Some(&value) = values.get(global_idx().x) {
        debug_assert!(value != 13, "unlucky");
        bins[value as usize].fetch_add(1);
    }
}

#[kernel(block = 64)]
pub fn block_sums(
    a: &[u32],
    #[shape(a.len().div_ceil(block_dim.x))]
    #[tile(1)]
    mut sums: Output<u32>,
    mut block: Reducer<u32>,
) {
    let total = block.sum(a.get(global_idx().x).copied().unwrap_or(0));
    sums.fill(|_| total);
}

type Stage<'a, T, const K: usize> = Tile<'a, T, K, K, 1>;

#[kernel(block = (K, 4), transpose(T = f32, K = 8), transpose_halves(T = Bf16, K = 16))]
pub fn transpose<T: kit::bytemuck::Pod, const K: usize>(
    #[shape(rows, cols)] a: Matrix<T>,
    #[shape(cols, rows)]
    #[tile(K, K)]
    mut b: MatrixOutput<T>,
    rows: usize,
    cols: usize,
    #[shared] mut stage: Stage<T, K>,
) {
    let (top, left) = (block_idx().x * K, block_idx().y * K);
    stage.fill(|i, j| a.get(top + i, left + j).unwrap_or(T::zeroed()));
    let stage = sync(stage);
    b.fill(|i, j| stage[(j % K, i % K)]);
}

pub mod launches {
    use kit::prelude::*;

    /// Each element gets its launch: the block's sides, then the grid's.
    #[kernel(most_threads = 128)]
    pub fn of_a_matrix(#[shape(m, n)] mut out: MatrixOutput<[usize; 4]>, m: usize, n: usize) {
        out.fill(|_, _| [block_dim().x, block_dim().y, grid_dim().x, grid_dim().y]);
    }

    #[kernel]
    pub fn of_two_vectors(#[tile(tile)] mut a: Output<[usize; 2]>, mut b: Output<u8>, tile: usize) {
        a.fill(|_| [block_dim().x, grid_dim().x]);
        b.fill(|_| 1);
    }

    #[kernel]
    pub fn of_a_tree(#[shape((1 << depth) - 1)] mut nodes: Output<usize>, depth: u8) {
        nodes.fill(|_| grid_dim().x);
    }

    #[kernel]
    pub fn of_columns(#[tile(2 * block_dim.x)] mut out: Output<usize>) {
        out.fill(|_| grid_dim().x);
    }
}

pub mod tensors {
    use kit::prelude::*;

    /// Reads `[batch, heads, dim]`, and appends it to `[batch, heads, length, dim]`.
    #[kernel]
    pub fn append(
        #[shape(batch, heads, dim)] key: Tensor<F16x2, 3>,
        #[shape(batch, heads, length, key.shape()[2])]
        #[window(.., .., position, ..)]
        mut cache: TensorOutput<F16x2, 4>,
        batch: usize,
        heads: usize,
        length: usize,
        dim: usize,
        position: usize,
    ) {
        cache.fill(|[b, h, _, d]| key[(b, h, d)] + key[(b, h, d)]);
    }

    #[kernel]
    pub fn row_sums(
        #[shape(sums.len(), cols)] a: Matrix<u32>,
        #[per_warp(1)] mut sums: TensorOutput<u32, 1>,
        cols: usize,
    ) {
        let row = global_idx().x / 32;
        let own = (lane_id()..cols).step_by(32).map(|j| a.get(row, j).unwrap_or(0)).sum();
        let sum = warp::sum(own);
        sums.fill(|_| sum);
    }

    /// Each element gets the grid's sides.
    #[kernel(block = (2, 2))]
    pub fn pitched(
        #[shape(rows, 9)]
        #[strides(pitch, 1)]
        #[per_thread(1, 2)]
        mut out: TensorOutput<[usize; 2], 2>,
        rows: usize,
        pitch: usize,
    ) {
        out.fill(|_| [grid_dim().x, grid_dim().y]);
    }

    /// By way of 64 KiB of shared memory.
    #[kernel(block = 256)]
    pub fn reverse(a: &[u8], #[shape(a.len())] b: Scatter<u8>, mut staged: Shared<[u8; 256], 256>) {
        staged.own(thread_idx().x)[255] = a[global_idx().x];
        b.store(a.len() - 1 - global_idx().x, sync(staged)[thread_idx().x][255]);
    }
}
