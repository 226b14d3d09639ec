//! The running sum within each block, by doubling how far back each thread has looked.
//!
//! ```text
//! thread      0   1   2     3
//!             a   b   c     d
//! distance 1  a   ab  bc    cd
//! distance 2  a   ab  abc   abcd
//! ```
//!
//! A block also needs the total of all the blocks before it. So the host first has `sum_tree` add up
//! each block, and scans those totals in the same way. That reads the input twice.

use kit::prelude::*;

use crate::sizes::streaming::THREADS;

/// `up_to[b]` is the total of blocks 0 to b. With one block it is not read.
#[kernel(block = THREADS)]
pub fn scan_blocks(
    a: &[f32],
    up_to: &[f32],
    mut sums: Output<f32>,
    mut staged: Shared<f32, THREADS>,
) {
    let (t, i) = (thread_idx().x, global_idx().x);
    let mut sum = a.get(i).copied().unwrap_or(0.0);
    let mut distance = 1;
    while distance < THREADS {
        staged.set(t, sum);
        let full = sync(staged);
        if t >= distance {
            sum += full[t - distance];
        }
        staged = sync(full);
        distance *= 2;
    }
    if block_idx().x > 0 {
        sum += up_to[block_idx().x - 1];
    }
    if i < a.len() {
        sums[i] = sum;
    }
}
