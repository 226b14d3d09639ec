//! The outer product again, in each thread's registers.
//!
//! Shared memory is far quicker than global memory, and still too slow to give two values for each
//! multiply-add. So a thread takes 4 × 4 elements of C. For each r it loads 4 values of A's tile and
//! 4 of B's, and those 8 loads feed 16 multiply-adds.
//!
//! ```text
//!                  x   x+16  x+32  x+48      columns of B's tile
//!   rows     y     +     +     +     +
//!   of A's   y+16  +     +     +     +       `sums` of thread (x, y)
//!   tile     y+32  +     +     +     +
//!            y+48  +     +     +     +
//! ```
//!
//! Registers have no addresses. An array stays in them only if the compiler can work out every index,
//! as in a short `for` over constants. Otherwise it goes to local memory, which is many times slower.
//!
//! Task: C = A × B. The staging and the stores are written. Write the products.
//! Launch: a block of 16 × 16 threads for each 64 × 64 tile of `c`.
//! Budget: 512 sectors and 1,536 wavefronts of shared loads a block, for every 16 values of r.
//! The estimated time on an H100 may be 6 µs, and 3 more for each such step.

#![no_std]
use kit::prelude::*;

/// The threads form a square of this side, and each has `PATCH` × `PATCH` sums that lie this far apart.
const SPREAD: usize = 16;
const PATCH: usize = 4;
const SIDE: usize = SPREAD * PATCH;
const DEPTH: usize = 16;

#[kernel(block = (SPREAD, SPREAD))]
pub fn product(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)]
    #[tile(SIDE, SIDE)]
    mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut a_tile: Tile<f32, SIDE, DEPTH>,
    mut b_tile: Tile<f32, DEPTH, SIDE>,
) {
    let (y, x) = (thread_idx().y, thread_idx().x);
    let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
    let mut sums = [[0.0_f32; PATCH]; PATCH];
    for first in (0..inner).step_by(DEPTH) {
        a_tile.fill(|i, r| a.get(top + i, first + r).unwrap_or(0.0));
        b_tile.fill(|r, j| b.get(first + r, left + j).unwrap_or(0.0));
        let (a_full, b_full) = sync((a_tile, b_tile));
        // Add to `sums` an outer product for each r of these tiles.
        (a_tile, b_tile) = sync((a_full, b_full));
    }
    unrolled!(down in 0..PATCH => {
        for across in 0..PATCH {
            let (i, j) = (top + y + down * SPREAD, left + x + across * SPREAD);
            if i < rows && j < cols {
                c[(i, j)] = sums[down][across];
            }
        }
    });
}
