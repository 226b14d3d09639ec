//! One thread for each element.
//!
//! A kernel is a function that many threads run at once, all with the same arguments. Where a CPU
//! would loop over the elements, each thread asks which one it is, and does that element alone.
//!
//! ```text
//! thread   0   1   2   3
//! a        3  -1   4   2
//! b        9   1  16   4
//! ```
//!
//! Task: make each element of `b` the square of that of `a`.
//! Launch: one block, with as many threads as there are elements.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn squares(a: &[f32], mut b: Output<f32>) {
    let t = thread_idx().x;
    // Your line goes here. Index `a` and `b` as you would any slice.
}
