//! Of the 36 sectors for each r, 32 are A's column, which is not coalesced. Square tiles mend that.

#![no_std]
use kit::prelude::*;

const K: usize = 32;

#[kernel(block = K)]
pub fn product(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)]
    #[tile(K, K)]
    mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut column: Shared<f32, K>,
) {
    let t = thread_idx().x;
    let (top, left) = (block_idx().y * K, block_idx().x * K);
    let mut sums = [0.0; K];
    for r in 0..inner {
        column.set(t, a.get(top + t, r).unwrap_or(0.0));
        let from_b = b.get(r, left + t).unwrap_or(0.0);
        let full = sync(column);
        for i in 0..K {
            sums[i] += full[i] * from_b;
        }
        column = sync(full);
    }
    // An array stays in registers only if every index into it is a constant.
    unrolled!(i in 0..K => {
        if top + i < rows && left + t < cols {
            c[(top + i, left + t)] = sums[i];
        }
    });
}
