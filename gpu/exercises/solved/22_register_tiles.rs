//! With 8 × 8 sums for each thread, this is warplab's `registers`. `warplab show registers` prints it.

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
        for r in 0..DEPTH {
            let (mut column, mut row) = ([0.0; PATCH], [0.0; PATCH]);
            for k in 0..PATCH {
                column[k] = a_full[(y + k * SPREAD, r)];
                row[k] = b_full[(r, x + k * SPREAD)];
            }
            for down in 0..PATCH {
                for across in 0..PATCH {
                    sums[down][across] += column[down] * row[across];
                }
            }
        }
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
