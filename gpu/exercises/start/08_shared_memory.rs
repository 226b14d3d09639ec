//! Load once, and share with the block.
//!
//! Each block has a little fast memory of its own, called shared memory. If many threads need the
//! same values, each can fetch one and leave it there. `sync` is a barrier: no thread goes on until
//! the whole block has come to it. Only what it gives back can be read.
//!
//! ```text
//! staged.set(t, value);          thread t may write slot t
//! let staged = sync(staged);
//! staged[k]                      any thread may read any slot
//! ```
//!
//! Task: cut `a` into runs of 64, and count for each element the smaller ones in its run. This is
//! right, but every thread reads its whole run from global memory. Make it quick.
//! Launch: a block of 64 threads for each run. The last run may be short.
//! Budget: no more than three times the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

const RUN: usize = 64;

#[kernel(block = RUN)]
pub fn ranks(a: &[f32], mut smaller: Output<f32>, mut staged: Shared<f32, RUN>) {
    let (t, i) = (thread_idx().x, global_idx().x);
    if i < a.len() {
        let run = a.iter().skip(i - t).take(RUN);
        smaller[i] = run.filter(|&&other| other < a[i]).count() as f32;
    }
}
