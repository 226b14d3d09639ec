//! Each block counts in shared memory, and adds its counts to the global ones once, at its end.
//! This is called privatisation.
//!
//! ```text
//!          lane 0  1  2 ... 31
//! byte 0        .  .  .     .      Each lane has a column of its own, which is also a bank. So a
//! byte 1        .  .  .     .      warp's 32 atomics never meet, whatever the bytes are.
//! ```

use kit::atomic::Block;
use kit::bytemuck::pod_align_to;
use kit::prelude::*;
use kit::raw::ampere::SharedAddress;
use kit::thread::WARP;

use crate::sizes::streaming::{BINS, COUNTING_THREADS, WORDS};

/// `counts` starts as 256 zeros.
#[kernel(block = COUNTING_THREADS)]
pub fn histogram_private(
    a: &[u8],
    counts: &[Atomic<u64>],
    mut columns: Tile<Atomic<u32, Block>, BINS, WARP>,
) {
    let t = thread_idx().x;
    columns.for_each(|_, _, count| *count.get_mut() = 0);
    let columns = sync(columns);
    // Indexing the tile for each byte would take twice the instructions, and those set the speed.
    // SAFETY: the tile is in shared memory.
    let column = unsafe { SharedAddress::of(&columns[(0, t % WARP)]) };
    // SAFETY: the tile has a row of atomics for each value of a byte.
    let count = |byte: u8| unsafe { column.plus(usize::from(byte) * WARP * 4).add_atomically(1) };

    let (head, words, tail) = pod_align_to::<u8, u64>(a);
    let mut first = block_idx().x * WORDS * COUNTING_THREADS + t;
    while first < words.len() {
        let (mine, mut items) = (&words[first..], [0; WORDS]);
        unrolled!(n in 0..WORDS => {
            if n * COUNTING_THREADS < mine.len() {
                items[n] = mine[n * COUNTING_THREADS];
            }
        });
        unrolled!(n in 0..WORDS => {
            if n * COUNTING_THREADS < mine.len() {
                (0..8).for_each(|byte| count((items[n] >> (8 * byte)) as u8));
            }
        });
        first += grid_dim().x * WORDS * COUNTING_THREADS;
    }
    if let Some(&byte) = head.get(global_idx().x) {
        count(byte);
    }
    if let Some(&byte) = tail.get(global_idx().x) {
        count(byte);
    }

    let () = sync(());
    if t < BINS {
        // Each thread starts in another column, or all would read from one bank.
        let total = (0..WARP).map(|n| u64::from(columns[(t, (t + n) % WARP)].load())).sum();
        counts[t].fetch_add(total);
    }
}
