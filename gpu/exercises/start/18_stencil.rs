//! A tile with a halo.
//!
//! A stencil makes each result from the inputs around it, so neighbouring threads read nearly the
//! same values. A block can stage them once. It needs a few more than it has threads, on each side,
//! and those are its halo.
//!
//! ```text
//! staged    h h a a a a a a h h      a reach of 2
//! results       b b b b b b
//! ```
//!
//! `staged.fill(|slot| ...)` shares out any number of slots among the block's threads.
//!
//! Task: b[i] is the sum of a[i − 4] to a[i + 4], with zeros past the ends. Make it quick.
//! Launch: blocks of 128 threads, with a thread for each element.
//! Budget: no more than twice the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

const THREADS: usize = 128;
const REACH: usize = 4;

#[kernel(block = THREADS)]
pub fn window_sums(
    a: &[f32],
    mut b: Output<f32>,
    mut staged: Shared<f32, { THREADS + 2 * REACH }>,
) {
    let (t, i) = (thread_idx().x, global_idx().x);
    if i < a.len() {
        b[i] = a[i.saturating_sub(REACH)..a.len().min(i + REACH + 1)].iter().sum();
    }
}
