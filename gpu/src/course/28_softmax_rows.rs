//! b = exp(a) / Σ exp(a) along each row, with one block for a row.
//!
//! exp overflows above 88. Taking the row's greatest value off every element prevents that, and
//! changes no quotient. So the row is read three times: for the greatest, the sum and the result.

use kit::prelude::*;

#[kernel]
pub fn softmax_rows(
    a: &[f32],
    #[tile(cols)] mut b: Output<f32>,
    cols: usize,
    mut block: Reducer<f32>,
) {
    let row = &a[block_idx().x * cols..][..cols];
    let mine = || row.iter().copied().skip(thread_idx().x).step_by(block_dim().x);

    let greatest = block.reduce(mine().fold(f32::NEG_INFINITY, f32::max), f32::max);
    let total = block.sum(mine().map(|x| (x - greatest).exp()).sum());
    b.fill(|i| (a[i] - greatest).exp() / total);
}
