//! Many blocks, and a thread's place among them all.
//!
//! A block has at most 1,024 threads, so a large job takes a grid of many blocks. `thread_idx`
//! starts again from 0 in each. `block_idx` says which block this is, and `block_dim` how many
//! threads each one has.
//!
//! ```text
//! element      0 1 2 3 4 5 6 7 8
//! block_idx    0 0 0 1 1 1 2 2 2      block_dim is 3
//! thread_idx   0 1 2 0 1 2 0 1 2
//! ```
//!
//! Task: c = a − b. This works for one block. Make it work for any number.
//! Launch: blocks of any size, with one thread for each element in all.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn differences(a: &[f32], b: &[f32], mut c: Output<f32>) {
    let i = thread_idx().x;
    c[i] = a[i] - b[i];
}
