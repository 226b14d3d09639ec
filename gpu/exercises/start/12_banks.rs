//! Lanes that want the same bank take turns.
//!
//! Shared memory has 32 banks, and float number n lies in bank n % 32. In one pass, called a
//! wavefront, each bank gives one float. Lanes that want different floats of one bank need a pass
//! each, and the extra passes are bank conflicts.
//!
//! ```text
//! the bank of each slot, if there were 4:     0 1 2 3
//!                                             0 1 2 3      a row is in every bank,
//!                                             0 1 2 3      and a column all in one
//! ```
//!
//! Task: sum each row of `a`. The block loads a square along its rows, and then thread t adds up
//! row t of it. This is right, and coalesced. Rid it of its bank conflicts.
//! Launch: blocks of 32 threads, with a thread for each row.
//! Budget: no bank conflicts, and no more than twice the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

const SIDE: usize = 32;

#[kernel(block = SIDE)]
pub fn row_sums(
    #[shape(rows, cols)] a: Matrix<f32>,
    mut sums: Output<f32>,
    rows: usize,
    cols: usize,
    mut tile: Tile<f32, SIDE, SIDE>,
) {
    let (t, top) = (thread_idx().x, block_idx().x * SIDE);
    let mut sum = 0.0;
    for left in (0..cols).step_by(SIDE) {
        tile.fill(|i, j| a.get(top + i, left + j).unwrap_or(0.0));
        let full = sync(tile);
        for j in 0..SIDE {
            sum += full[(t, j)];
        }
        tile = sync(full);
    }
    if top + t < rows {
        sums[top + t] = sum;
    }
}
