//! `tiled` with no `unsafe`, and with its sums in registers.
//!
//! ```text
//!             K values of B's row r, one in a register of each thread
//!               b b b
//!  column:   a  + + +
//!  K values  a  + + +      sums[i] += column[i] * from_b
//!  of A's    a  + + +
//!  column r     ^ thread t keeps this column of the tile in K registers
//! ```
//!
//! A register cannot be picked by a variable, so K has to be a constant here. In return, only A's
//! column has to go through shared memory. Its type changes at each barrier, so a kernel that lacks
//! either barrier does not compile.

use kit::prelude::*;

/// One K to look at, and one that makes a block a warp.
pub const SMALL: usize = 2;
pub const LARGE: usize = 32;

#[kernel(block = K, safe_tiled_small(K = SMALL), safe_tiled(K = LARGE))]
pub fn safe_tiled<const K: usize>(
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
    let (top, j) = (block_idx().y * K, block_idx().x * K + t);

    let mut sums = [0.0; K];
    for r in 0..inner {
        column.set(t, a.get(top + t, r).unwrap_or(0.0));
        let from_b = b.get(r, j).unwrap_or(0.0);
        let full = sync(column); // Nobody reads the column until everybody has filled it.
        for i in 0..K {
            sums[i] = full[i].mul_add(from_b, sums[i]);
        }
        column = sync(full); // Nobody refills the column until everybody has read it.
    }
    unrolled!(i in 0..K => {
        if top + i < rows && j < cols {
            c[(top + i, j)] = sums[i];
        }
    });
}
