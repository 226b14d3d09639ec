//! Stage many values of r at once.
//!
//! A column of A takes a sector for each float, and two barriers for each r. A square of A can be
//! read along its rows, and lasts for 16 values of r. `sync` takes a pair of tiles as well as one.
//!
//! ```text
//!          A's tile    B's tile
//!          . . . .     . . b .
//!   sum += a a a a  ×  . . b .      then both tiles move on by their side
//!          . . . .     . . b .
//!          . . . .     . . b .
//! ```
//!
//! Task: C = A × B. This is right. Make each block load each value that it needs only once.
//! Launch: a block of 16 × 16 threads for each 16 × 16 tile of `c`.
//! Budget: 112 sectors a block for every 16 values of r.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 16;

#[kernel(block = (SIDE, SIDE))]
pub fn product(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)] mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut a_tile: Tile<f32, SIDE, SIDE>,
    mut b_tile: Tile<f32, SIDE, SIDE>,
) {
    let (y, x) = (thread_idx().y, thread_idx().x);
    let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
    c.fill(|i, j| (0..inner).map(|r| a[(i, r)] * b[(r, j)]).sum());
}
