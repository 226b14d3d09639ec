//! Each block adds up one value from each of its threads, by halving their number.
//!
//! ```text
//! thread   0   1   2   3
//!          a   b   c   d
//!          a+c b+d            The host launches this again on the blocks' totals, until one is left.
//!          a+c+b+d            The order is fixed, so the bits are the same on every run.
//! ```

use kit::prelude::*;

use crate::sizes::streaming::THREADS;

#[kernel(block = THREADS)]
pub fn sum_tree(a: &[f32], #[tile(1)] mut totals: Output<f32>, mut staged: Shared<f32, THREADS>) {
    let t = thread_idx().x;
    let mut total = a.get(global_idx().x).copied().unwrap_or(0.0);
    let mut half = THREADS / 2;
    while half > 0 {
        staged.set(t, total);
        let full = sync(staged);
        if t < half {
            total += full[t + half];
        }
        staged = sync(full);
        half /= 2;
    }
    if t == 0 {
        totals[block_idx().x] = total;
    }
}
