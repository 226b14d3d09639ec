//! Find the maximum and the sum in one pass.
//!
//! A softmax turns a row into `exp(x - max) / sum`, where `sum` adds up those exponentials. Taking the
//! maximum off keeps `exp` from overflowing, but seems to need a pass of its own before the sum.
//!
//! It does not. Keep a pair: the maximum so far, and the sum relative to that. When the maximum grows
//! from `old` to `new`, the sum shrinks by `exp(old - new)`. Two such pairs merge in the same way, and
//! one value `x` is the pair `(x, 1.0)`. This is the online softmax, on which FlashAttention rests.
//! A `Reducer<(f32, f32)>` reduces pairs.
//!
//! Task: each row of `b` is the softmax of that row of `a` times `scale`. This is right. Make it quick.
//! Launch: a block of 64 threads for each row.
//! Budget: read `a` twice, once for the pair and once for the results. Keep to the hardware's
//! `exp`, since the method of that name loads from a table.

#![no_std]
use kit::math::fast::exp;
use kit::prelude::*;

#[kernel(block = 64)]
pub fn softmax(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(rows, cols)]
    #[tile(1, cols)]
    mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    scale: f32,
    mut block: Reducer<f32>,
) {
    let own = (thread_idx().x..cols).step_by(64).map(|j| scale * a[(block_idx().y, j)]);
    let max = block.reduce(own.clone().fold(f32::MIN, f32::max), f32::max);
    let sum = block.sum(own.map(|x| exp(x - max)).sum());
    b.fill(|i, j| exp(scale * a[(i, j)] - max) / sum);
}
