//! Your kernels. On the host, each one's name is its launcher, as in main.rs. In this folder:
//!
//! ```text
//! cargo run, cargo test                    on a GPU if there is one, and otherwise simulated
//! warplab verify tiled --crate .           is it right, on many awkward shapes?
//! warplab tiled --crate . --html run.html  what does each thread do?
//! cargo doc --open                         what else can a kernel and its host use?
//! ```
//! Then break it: take out a `sync` or a guard, and run the tests again.

#![no_std]
#![forbid(unsafe_code)]

use kit::prelude::*;

const MAX_TILE: usize = 64;

/// C = A × B. A block of K threads builds a K × K tile of C, as a sum of outer products, and thread t
/// owns the tile's column t. With these parameters it can stand in for warplab's own `tiled`.
#[kernel]
pub fn tiled(
    #[shape(rows, inner)] a: Matrix<f32>,
    #[shape(inner, cols)] b: Matrix<f32>,
    #[shape(rows, cols)]
    #[tile(block_dim.x, block_dim.x)]
    mut c: MatrixOutput<f32>,
    rows: usize,
    inner: usize,
    cols: usize,
    mut column: Shared<f32, MAX_TILE>,
) {
    let (k, t) = (block_dim().x, thread_idx().x);
    let (top, j) = (block_idx().y * k, block_idx().x * k + t);

    let mut sums = [0.0; MAX_TILE];
    for r in 0..inner {
        // A thread past the edge stays, and loads zero: the others still need its slot.
        column.set(t, a.get(top + t, r).unwrap_or(0.0));
        let from_b = b.get(r, j).unwrap_or(0.0);
        let full = sync(column); // Nobody reads the column until everybody has filled it.
        unrolled!(i in 0..MAX_TILE => {
            if i < k {
                sums[i] += full[i] * from_b; // Two roundings; `mul_add` makes it one instruction.
            }
        });
        column = sync(full); // Nobody refills the column until everybody has read it.
    }
    unrolled!(i in 0..MAX_TILE => {
        if i < k && top + i < rows && j < cols {
            c[(top + i, j)] = sums[i];
        }
    });
}
