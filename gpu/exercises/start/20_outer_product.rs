//! Put the loop over r outermost.
//!
//! For one r, a K × K tile of C needs only K values of A's column r and K values of B's row r. Each
//! of one times each of the other is their outer product, and the tile is the sum of those. So 2K
//! loads feed K² multiply-adds.
//!
//! ```text
//!              b b b      B's row r: thread t needs only its own value
//!   A's     a  + + +
//!   column  a  + + +      every thread needs all of A's column
//!   r       a  + + +
//!              ^ thread t owns column t of the tile, and keeps its K sums in an array
//! ```
//!
//! Task: C = A × B. This is right, but it loads two values for each multiply-add. Make it quick.
//! Launch: a block of 32 threads for each 32 × 32 tile of `c`.
//! Budget: 48 sectors a block for each r.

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
    c.fill(|i, j| (0..inner).map(|r| a[(i, r)] * b[(r, j)]).sum());
}
