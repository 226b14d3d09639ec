//! A thread with no value brings the least number, and not minus infinity: two of those would differ
//! by NaN.

#![no_std]
use kit::prelude::*;

fn merge((a_max, a_sum): (f32, f32), (b_max, b_sum): (f32, f32)) -> (f32, f32) {
    let max = a_max.max(b_max);
    (max, a_sum * (a_max - max).exp() + b_sum * (b_max - max).exp())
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
    b.fill(|i, j| (scale * a[(i, j)] - max).exp() / sum);
}
