//! A thread with no value brings the least number, and not minus infinity: two of those would differ
//! by NaN.

#![no_std]
use kit::math::fast::exp;
use kit::prelude::*;

fn merge((a_max, a_sum): (f32, f32), (b_max, b_sum): (f32, f32)) -> (f32, f32) {
    let max = a_max.max(b_max);
    (max, a_sum * exp(a_max - max) + b_sum * exp(b_max - max))
}

#[kernel(block = 64)]
pub fn softmax(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(rows, cols)]
    #[tile(1, cols)]
    mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    scale: f32,
    mut block: Reducer<(f32, f32)>,
) {
    let own = (thread_idx().x..cols).step_by(64).map(|j| scale * a[(block_idx().y, j)]);
    let pair = own.fold((f32::MIN, 0.0), |pair, x| merge(pair, (x, 1.0)));
    let (max, sum) = block.reduce(pair, merge);
    b.fill(|i, j| exp(scale * a[(i, j)] - max) / sum);
}
