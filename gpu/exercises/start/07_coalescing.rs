//! Neighbouring threads should read neighbouring elements.
//!
//! A warp is 32 threads that run each instruction together, and they are its lanes. Global memory,
//! where the arguments' arrays are, is read in sectors of 32 bytes. If the lanes read 32 floats side
//! by side, the load is coalesced, and takes 4 sectors. If they read far apart, it takes 32.
//!
//! ```text
//! element    0 1 2 3 4 5 6 7 8
//! in runs    ^ . . ^ . . ^ . .      what three threads read in their first pass
//! in turns   ^ ^ ^ . . . . . .
//! ```
//!
//! Task: add up `a`. Each thread gives one part and the host adds the parts, so any way of sharing
//! out the elements is right. This one gives each thread a run, as suits a CPU. Make it quick.
//! Launch: 2 blocks of 32 threads.
//! Budget: no more than twice the sectors that `a` fills.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn partial_sums(a: &[f32], mut parts: Output<f32>) {
    let (g, threads) = (global_idx().x, grid_dim().x * block_dim().x);
    let run = a.len().div_ceil(threads);
    parts[g] = a.iter().skip(g * run).take(run).sum();
}
