//! One thread for each byte, which adds 1 to that byte's count in global memory.
//!
//! Atomics on one address go one at a time. So this is slow, and slowest when all the bytes are equal.

use kit::prelude::*;

/// `counts` starts as 256 zeros.
#[kernel]
pub fn histogram_atomic(a: &[u8], counts: &[Atomic<u64>]) {
    if let Some(&byte) = a.get(global_idx().x) {
        counts[usize::from(byte)].fetch_add(1);
    }
}
