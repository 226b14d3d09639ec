//! The upper lanes add rubbish, which lane 0 never reads. That is cheaper than a branch.

#![no_std]
use kit::prelude::*;

#[kernel(block = 32)]
pub fn row_sums(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[tile(1)] mut sums: Output<f32>,
    rows: usize,
    cols: usize,
) {
    let (i, lane) = (block_idx().x, lane_id());
    let mut sum: f32 = a.row(i).skip(lane).step_by(32).sum();
    for distance in [16, 8, 4, 2, 1] {
        sum += warp::shuffle_down(sum, distance);
    }
    if lane == 0 {
        sums[i] = sum;
    }
}
