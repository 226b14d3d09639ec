//! Turn a tile over in shared memory, so that both sides are coalesced.
//!
//! A transpose that writes along rows reads down columns, a sector for each float. So read a square
//! of `a` along its rows into a `Tile`, and take the columns from there.
//!
//! ```text
//! tile.fill(|i, j| ...)     the block fills the whole tile, neighbours taking neighbouring j
//! b.fill(|i, j| ...)        the same for the block's part of `b`; i and j count from b's corner
//! a.get(i, j)               None past an edge
//! ```
//!
//! Task: `b` is `a` with rows and columns swapped. This is right. Make it quick.
//! Launch: a block of 32 × 8 threads for each 32 × 32 square of `b`.
//! Budget: for loads and stores together, no more than twice the sectors that `a` and `b` fill.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 32;

#[kernel(block = (SIDE, 8))]
pub fn transpose(
    #[shape(rows, cols)] a: Matrix<f32>,
    #[shape(cols, rows)]
    #[tile(SIDE, SIDE)]
    mut b: MatrixOutput<f32>,
    rows: usize,
    cols: usize,
    mut tile: Tile<f32, SIDE, SIDE>,
) {
    // The corner of this block's square of `b`.
    let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
    b.fill(|i, j| a[(j, i)]);
}
