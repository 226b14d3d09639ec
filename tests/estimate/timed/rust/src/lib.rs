//! Kernels as people write them, well and badly, for trying a change to the model.

#![no_std]
#![forbid(unsafe_code)]

mod unseen;

use kit::math::fast;
use kit::prelude::*;

#[kernel]
pub fn matrix_vector(#[shape(n, n)] a: Matrix<f32>, x: &[f32], mut y: Output<f32>, n: usize) {
    y.fill(|i| (0..n).map(|j| a[(i, j)] * x[j]).sum());
}

#[kernel]
pub fn matrix_vector_block(
    #[shape(n, n)] a: Matrix<f32>,
    x: &[f32],
    #[tile(1)] mut y: Output<f32>,
    n: usize,
    mut reducer: Reducer<f32>,
) {
    let (i, mut j, mut sum) = (block_idx().x, thread_idx().x, 0.0);
    while j < n {
        sum += a[(i, j)] * x[j];
        j += block_dim().x;
    }
    let sum = reducer.sum(sum);
    y.fill(|_| sum);
}

#[kernel]
pub fn gather(table: &[f32], places: &[u32], mut b: Output<f32>) {
    b.fill(|i| table[places[i] as usize]);
}

#[kernel]
pub fn logistic_f32(a: &[f32], mut b: Output<f32>, steps: u32) {
    b.fill(|i| (0..steps).fold(a[i], |x, _| 3.7 * x * (1.0 - x)));
}

#[kernel]
pub fn logistic_f64(a: &[f64], mut b: Output<f64>, steps: u32) {
    b.fill(|i| (0..steps).fold(a[i], |x, _| 3.7 * x * (1.0 - x)));
}

/// Takes one field from each record.
#[kernel]
pub fn field(records: &[f32], mut b: Output<f32>, fields: usize) {
    b.fill(|i| 2.0 * records[i * fields]);
}

#[kernel]
pub fn wave(a: &[f32], mut b: Output<f32>) {
    b.fill(|i| (1..9).map(|k| (a[i] * k as f32).sin()).sum());
}

#[kernel]
pub fn wave_fast(a: &[f32], mut b: Output<f32>) {
    b.fill(|i| (1..9).map(|k| kit::math::fast::sin(a[i] * k as f32)).sum());
}

#[kernel]
pub fn triad(a: &[f64], b: &[f64], mut c: Output<f64>) {
    c.fill(|i| a[i] + 3.0 * b[i]);
}

#[kernel]
pub fn turn(#[shape(n, n)] a: Matrix<f32>, #[shape(n, n)] mut b: MatrixOutput<f32>, n: usize) {
    b.fill(|i, j| a[(j, i)]);
}

#[kernel(block = (32, 8), turn_tiled(PAD = 0), turn_padded(PAD = 1))]
pub fn turn_tiles<const PAD: usize>(
    #[shape(n, n)] a: Matrix<f32>,
    #[shape(n, n)]
    #[tile(32, 32)]
    mut b: MatrixOutput<f32>,
    n: usize,
    mut tile: Tile<f32, 32, 32, PAD>,
) {
    let (top, left) = (block_idx().x * 32, block_idx().y * 32);
    tile.fill(|i, j| a.get(top + i, left + j).unwrap_or(0.0));
    let tile = sync(tile);
    b.fill(|i, j| tile[(j % 32, i % 32)]);
}

#[kernel]
pub fn dot_warps(a: &[f32], b: &[f32], total: &[Atomic<f32>]) {
    let sum = warp::sum(a[global_idx().x] * b[global_idx().x]);
    if lane_id() == 0 {
        total[0].fetch_add(sum);
    }
}

#[kernel]
pub fn dot_blocks(a: &[f32], b: &[f32], total: &[Atomic<f32>], mut reducer: Reducer<f32>) {
    let own = (global_idx().x..a.len()).step_by(grid_dim().x * block_dim().x);
    let sum = reducer.sum(own.map(|i| a[i] * b[i]).sum());
    if thread_idx().x == 0 {
        total[0].fetch_add(sum);
    }
}

#[kernel]
pub fn product_f64(
    #[shape(n, n)] a: Matrix<f64>,
    #[shape(n, n)] b: Matrix<f64>,
    #[shape(n, n)] mut c: MatrixOutput<f64>,
    n: usize,
) {
    c.fill(|i, j| (0..n).map(|k| a[(i, k)] * b[(k, j)]).sum());
}

#[kernel(block = (16, 16))]
pub fn product_f64_tiled(
    #[shape(n, n)] a: Matrix<f64>,
    #[shape(n, n)] b: Matrix<f64>,
    #[shape(n, n)] mut c: MatrixOutput<f64>,
    n: usize,
    mut from_a: Tile<f64, 16, 16>,
    mut from_b: Tile<f64, 16, 16>,
) {
    let (top, left, t, mut sum) = (block_idx().y * 16, block_idx().x * 16, thread_idx(), 0.0);
    for step in 0..n / 16 {
        from_a.fill(|i, k| a[(top + i, 16 * step + k)]);
        from_b.fill(|k, j| b[(16 * step + k, left + j)]);
        let full = sync((from_a, from_b));
        for k in 0..16 {
            sum = full.0[(t.y, k)].mul_add(full.1[(k, t.x)], sum);
        }
        (from_a, from_b) = sync(full);
    }
    c.fill(|_, _| sum);
}

#[kernel]
pub fn collatz(mut steps: Output<u32>) {
    steps.fill(|i| {
        let (mut n, mut steps) = (i as u64 + 1, 0);
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        steps
    });
}

/// Runs of 2 to the power of `shift` threads take the same one of four ways.
#[kernel]
pub fn four_ways(a: &[f32], mut b: Output<f32>, shift: u32, steps: u32) {
    b.fill(|i| match (i >> shift) % 4 {
        0 => (0..steps).fold(a[i], |x, _| x.mul_add(0.5, 0.25)),
        1 => (0..steps).fold(a[i], |x, _| x * (1.0 - x)),
        2 => (0..steps).fold(a[i], |x, _| (x - 0.3).abs() * 1.5),
        _ => (0..steps).fold(a[i], |x, _| x.mul_add(-x, 0.9)),
    });
}

#[kernel]
pub fn grey(rgb: &[u8], mut b: Output<u8>) {
    let level = |i: usize| u32::from(rgb[i]);
    b.fill(|i| ((77 * level(3 * i) + 150 * level(3 * i + 1) + 29 * level(3 * i + 2)) >> 8) as u8);
}

#[kernel]
pub fn darts(mut hits: Output<u32>, throws: u32) {
    hits.fill(|i| {
        let mut state = i as u64;
        let mut draw = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 40) as f32 / 16_777_216.0
        };
        (0..throws).map(|_| u32::from(draw().powi(2) + draw().powi(2) < 1.0)).sum()
    });
}

#[kernel]
pub fn tally(keys: &[u32], values: &[f32], totals: &[Atomic<f32>]) {
    totals[keys[global_idx().x] as usize].fetch_add(values[global_idx().x]);
}

#[kernel]
pub fn moving_mean(a: &[f32], mut b: Output<f32>, width: usize) {
    b.fill(|i| a[i..i + width].iter().sum::<f32>() / width as f32);
}

/// Goes down a binary tree whose node k has the children 2k and 2k + 1.
#[kernel]
pub fn descend(tree: &[f32], keys: &[f32], mut leaves: Output<u32>) {
    leaves.fill(|i| {
        let mut node = 1;
        while node < tree.len() {
            node = 2 * node + usize::from(keys[i] > tree[node]);
        }
        node as u32
    });
}

/// Each query, key and value is one number.
#[inline(always)]
fn weighted(query: f32, keys: &[f32], values: &[f32], exp: impl Fn(f32) -> f32) -> f32 {
    let (mut sum, mut weights) = (0.0, 0.0);
    for (key, value) in keys.iter().zip(values) {
        let weight = exp(query * key - 1.0);
        (sum, weights) = (sum + weight * value, weights + weight);
    }
    sum / weights
}

#[kernel]
pub fn attend(queries: &[f32], keys: &[f32], values: &[f32], mut out: Output<f32>) {
    out.fill(|i| weighted(queries[i], keys, values, |x| x.exp()));
}

#[kernel]
pub fn attend_fast(queries: &[f32], keys: &[f32], values: &[f32], mut out: Output<f32>) {
    out.fill(|i| weighted(queries[i], keys, values, fast::exp));
}

#[kernel]
pub fn waves(a: &[f32], mut b: Output<f32>) {
    b.fill(|i| (0..16).fold(a[i], |x, _| (x + 1.0).sin() + (x + 2.0).ln()));
}

#[kernel]
pub fn waves_fast(a: &[f32], mut b: Output<f32>) {
    b.fill(|i| (0..16).fold(a[i], |x, _| fast::sin(x + 1.0) + fast::ln(x + 2.0)));
}
