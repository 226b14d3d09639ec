//! More elements than threads.
//!
//! In a grid-stride loop, a thread starts at its global index and steps by the number of threads in
//! the whole grid. Then any launch covers any length. `grid_dim` counts the blocks.
//!
//! ```text
//! element  0 1 2 3 4 5 6 7 8 9
//! thread   0 1 2 3 0 1 2 3 0 1      two blocks of 2
//! ```
//!
//! Task: copy `a` to `b`, with 0 in place of each negative value.
//! Launch: a few blocks of 32 threads, however long the data is.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn rectify(a: &[f32], mut b: Output<f32>) {
    let i = global_idx().x;
    if i < a.len() {
        b[i] = a[i].max(0.0);
    }
}
