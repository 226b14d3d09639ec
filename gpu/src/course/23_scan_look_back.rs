//! A scan in one pass. Each block scans its tile in registers, publishes the tile's total in global
//! memory, and looks back at what the blocks before it have published.
//!
//! ```text
//! level 1   [ 0..4 ]    [ 4..8 ]              With groups of 4, tile 10 adds up what is in brackets.
//! level 0   0 1 2 3     4 5 6 7     [8] [9] 10     The last of each group publishes the group's total.
//! ```
//!
//! This is a variant of decoupled look-back (Merrill and Garland, "Single-pass Parallel Prefix Scan with
//! Decoupled Look-back", 2016). Theirs stops at whichever block happens to be done, so its rounding differs
//! from run to run. Here a block always reads the same totals, and the bits are always the same.
//!
//! A block waits only for earlier ones. CUDA does not promise to start those first, but NVIDIA's GPUs
//! do, and NVIDIA's own scan counts on it too.

use kit::prelude::*;
use kit::thread::{warp_id, WARP};

use super::common::block_items::{self, LEFTOVER, SLOTS, VECTORS};
use crate::sizes::streaming::{STATUS_WORDS, THREADS, TILE_ITEMS};

/// This flag shares a word with the total's bits, so the two arrive together and need no fence.
const PUBLISHED: u64 = 1 << 32;

/// `status` starts as zeros. It has a row for each tile, with a word for each level's total that ends there.
///
/// # Safety
/// `sums` is as long as `a`, both start on 16 bytes, and the grid is one row.
#[kernel(block = THREADS, blocks_at_once = 4)]
pub unsafe fn scan_look_back(
    a: &[f32],
    sums: *mut f32,
    status: &[Atomic<u64>],
    mut block: Reducer<f32>,
) {
    let tile = block_items::tile(a, TILE_ITEMS);
    let mut items = block_items::load(tile, 0.0);

    let of_warp = scan_in_warp(&mut items);
    // Only a warp's last lane brings the warp's total to this scan. So its first lane learns the
    // total of the warps before it.
    let up_to = block.scan(if lane_id() == WARP - 1 { of_warp } else { 0.0 }, |x, y| x + y);
    if thread_idx().x == THREADS - 1 {
        publish(status, 0, up_to);
    }
    let before_tile = block.sum(look_back(status));

    let before_warp = before_tile + warp::shuffle(up_to, 0);
    unrolled!(n in 0..LEFTOVER => {
        items[n] += before_warp;
    });
    // The last tile may end in up to three values that fill no vector. They come after all the
    // others, so their sums start from the total of all the tile's vectors.
    if tile.len() % 4 != 0 {
        let of_vectors = block.sum(if lane_id() == 0 { of_warp } else { 0.0 });
        items[LEFTOVER] = before_tile + of_vectors + warp::scan(items[LEFTOVER], |x, y| x + y);
    }
    block_items::store(sums.add(block_idx().x * TILE_ITEMS), tile.len(), items);
}

/// Turns a warp's vectors into their running sums, and returns their total.
#[inline(always)]
fn scan_in_warp(items: &mut [f32; SLOTS]) -> f32 {
    let mut total = 0.0;
    unrolled!(n in 0..VECTORS => {
        let vector = &mut items[4 * n..][..4];
        (1..4).for_each(|k| vector[k] += vector[k - 1]);
        let up_to = total + warp::scan(vector[3], |x, y| x + y);
        let below = warp::shuffle_up(up_to, 1);
        let before = if lane_id() == 0 { total } else { below };
        (0..4).for_each(|k| vector[k] += before);
        total = warp::shuffle(up_to, WARP - 1);
    });
    total
}

#[inline(always)]
fn publish(status: &[Atomic<u64>], level: usize, total: f32) {
    status[block_idx().x * STATUS_WORDS + level].store(PUBLISHED | u64::from(total.to_bits()));
}

/// Warp n looks at level n, and each lane at one total of the group there. Returns that total, if it
/// is of earlier tiles.
#[inline(always)]
fn look_back(status: &[Atomic<u64>]) -> f32 {
    let (tile, level, lane) = (block_idx().x, warp_id(), lane_id());
    // A total covers one tile at level 0, and 32 times as many at each level above.
    let span = 1 << (5 * level);
    let in_group = tile & (WARP * span - 1);
    let (last_tile, ends_group) =
        (tile - in_group + (lane + 1) * span - 1, in_group == WARP * span - 1);

    let mut published = 0;
    while published == 0 && (last_tile < tile || ends_group) {
        published = status[last_tile * STATUS_WORDS + level].load();
    }
    let total = f32::from_bits(published as u32);
    let of_group = warp::sum(total);
    if ends_group && lane == 0 {
        publish(status, level + 1, of_group);
    }
    if last_tile < tile {
        total
    } else {
        0.0
    }
}
