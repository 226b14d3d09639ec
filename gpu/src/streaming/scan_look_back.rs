//! A running sum in one pass. Each block scans its piece in registers, posts the piece's total on a
//! board in global memory, and looks back at what the blocks before it have posted.
//!
//! ```text
//! level 1   [ 0..4 ]    [ 4..8 ]              With groups of 4, piece 10 adds up what is in brackets.
//! level 0   0 1 2 3     4 5 6 7     [8] [9] 10     The last of each group posts the group's total.
//! ```
//!
//! The usual look-back stops at whichever block happens to be done, so its rounding differs from run
//! to run. Here a block always reads the same totals, and the bits are always the same.
//!
//! A block waits only for earlier ones. CUDA does not promise to start those first, but NVIDIA's GPUs
//! do, and NVIDIA's own scan counts on it too.

use kit::prelude::*;
use kit::thread::{warp_id, WARP};

use super::share;
use super::sizes::{DEPTH, GROUP, PIECE, THREADS};

const WARPS: usize = THREADS / WARP;

/// It shares a word with the total's bits, so the two arrive together and need no fence.
const POSTED: u64 = 1 << 32;

/// `board` starts as zeros, and has a word for each piece, each group, each group of groups, and so on.
///
/// # Safety
/// `sums` is as long as `a`, and the grid is one row.
#[kernel(block = THREADS)]
pub unsafe fn scan_look_back(
    a: &[f32],
    sums: *mut f32,
    board: &[Atomic<u64>],
    mut runs: Tile<f32, WARPS, DEPTH, 4>,
    mut up_to: Shared<f32, THREADS>,
    mut before_piece: Shared<f32, 1>,
    mut block: Reducer<f32>,
) {
    let (t, start) = (thread_idx().x, block_idx().x * PIECE);
    let mut held = share::load::<THREADS>(&a[start..], 0.0);

    // A run is the 32 neighbours that one warp holds. Lane n keeps the total of its warp's n-th.
    let mut of_run = 0.0;
    unrolled!(n in 0..DEPTH => {
        held[n] = warp::scan(held[n], |x, y| x + y);
        let total = warp::shuffle(held[n], WARP - 1);
        if lane_id() == n {
            of_run = total;
        }
    });
    runs.fill(|_, _| of_run);
    let runs = sync(runs);
    // In memory the warps' runs take turns. There is one run for each thread.
    up_to.set(t, block.scan(runs[(t % WARPS, t / WARPS)], |x, y| x + y));
    let up_to = sync(up_to);

    if warp_id() == 0 {
        let before = look_back(board, up_to[THREADS - 1]);
        before_piece.fill(|_| before);
    }
    let before_piece = sync(before_piece)[0];

    unrolled!(n in 0..DEPTH => {
        let run = n * WARPS + t / WARP;
        let before_run = if run == 0 { 0.0 } else { up_to[run - 1] };
        held[n] = before_piece + (before_run + held[n]);
    });
    share::store::<THREADS>(sums.add(start), a.len() - start, held);
}

/// One warp posts this block's `total`, and returns that of all the blocks before it.
#[inline(always)]
fn look_back(board: &[Atomic<u64>], mut total: f32) -> f32 {
    let (mut level, mut count, mut place) = (board, grid_dim().x, block_idx().x);
    let (mut before, mut is_last) = (0.0, true);
    while count > 1 {
        if is_last && lane_id() == 0 {
            level[place].store(POSTED | u64::from(total.to_bits()));
        }
        let in_group = place % GROUP;
        let mut posted = 0;
        while lane_id() < in_group && posted == 0 {
            posted = level[place - in_group + lane_id()].load();
        }
        let earlier = warp::sum(f32::from_bits(posted as u32));
        (before, total) = (before + earlier, total + earlier);
        is_last &= in_group == GROUP - 1;
        (level, count, place) = (&level[count..], (count + GROUP - 1) / GROUP, place / GROUP);
    }
    before
}
