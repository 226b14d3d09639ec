//! Rung 1: square tiles of A and B in shared memory, and a thread for each element of C.
//!
//! ```text
//!        A's tile    B's tile
//!        . . . .     . . b .
//! sum += a a a a  ×  . . b .      thread (y, x), 32 products between barriers
//!        . . . .     . . b .
//!        . . . .     . . b .
//! ```
//!
//! `tiled` meets two barriers for every r, and keeps its sums in shared memory. Here a block loads
//! 32 values of r at once, and each sum stays in a register. What is left is that every
//! multiply-add still reads two values from shared memory.

use super::parts::schedule;
use crate::tilings::SHARED_TILES;
use cuda_std::{kernel, shared_array, thread};

const SIDE: usize = SHARED_TILES.depth;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The launch is 1-D, with a block for each tile.
#[kernel]
pub unsafe fn shared_tiles(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let a_tile = shared_array![[f32; SIDE]; SIDE];
    let b_tile = shared_array![[f32; SIDE]; SIDE];
    let [top, left] = schedule::corner(SHARED_TILES, rows, cols);
    let (rows, inner, cols) = (rows as usize, inner as usize, cols as usize);
    let t = thread::thread_idx_x() as usize;
    let (y, x) = (t / SIDE, t % SIDE);
    let (i, j) = (top + y, left + x);

    let mut sum = 0.0;
    for step in 0..(inner + SIDE - 1) / SIDE {
        let r = step * SIDE;
        (*a_tile.add(y))[x] =
            if i < rows && r + x < inner { *a.add(i * inner + r + x) } else { 0.0 };
        (*b_tile.add(y))[x] =
            if r + y < inner && j < cols { *b.add((r + y) * cols + j) } else { 0.0 };
        thread::sync_threads();
        for r in 0..SIDE {
            sum += (*a_tile.add(y))[r] * (*b_tile.add(r))[x];
        }
        thread::sync_threads();
    }
    if i < rows && j < cols {
        *c.add(i * cols + j) = sum;
    }
}
