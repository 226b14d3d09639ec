//! `sum_tree` with the work moved into registers. Each thread first adds up 32 values alone. A
//! [`Reducer`] then adds across each warp by shuffles, so a block meets at two barriers, not sixteen.

use kit::prelude::*;

use super::common::block_items::{self, SLOTS};
use crate::sizes::streaming::{THREADS, TILE_ITEMS};

#[kernel(block = THREADS)]
pub fn sum_shuffle(a: &[f32], #[tile(1)] mut totals: Output<f32>, mut block: Reducer<f32>) {
    let items = block_items::load(block_items::tile(a, TILE_ITEMS), 0.0);
    let mut mine = 0.0;
    unrolled!(n in 0..SLOTS => {
        mine += items[n];
    });
    let total = block.sum(mine);
    if thread_idx().x == 0 {
        totals[block_idx().x] = total;
    }
}
