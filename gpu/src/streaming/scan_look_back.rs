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

use super::share::{self, HELD, QUADS, STRAY};
use super::sizes::{PIECE, POSTS, THREADS};

/// It shares a word with the total's bits, so the two arrive together and need no fence.
const POSTED: u64 = 1 << 32;

/// `board` starts as zeros. It has a row for each piece, with a word for each level's total that ends there.
///
/// # Safety
/// `sums` is as long as `a`, both start on 16 bytes, and the grid is one row.
#[kernel(block = THREADS, blocks_at_once = 4)]
pub unsafe fn scan_look_back(
    a: &[f32],
    sums: *mut f32,
    board: &[Atomic<u64>],
    mut block: Reducer<f32>,
) {
    let piece = share::piece(a, PIECE);
    let mut held = share::load(piece, 0.0);

    let of_warp = scan_in_warp(&mut held);
    // Each warp's last lane brings its total, so its first is told that of the warps before it.
    let up_to = block.scan(if lane_id() == WARP - 1 { of_warp } else { 0.0 }, |x, y| x + y);
    if thread_idx().x == THREADS - 1 {
        post(board, 0, up_to);
    }
    let before_piece = block.sum(look_back(board));

    let before_warp = before_piece + warp::shuffle(up_to, 0);
    unrolled!(n in 0..STRAY => {
        held[n] += before_warp;
    });
    // Strays come after every quad of the last piece.
    if piece.len() % 4 != 0 {
        let of_quads = block.sum(if lane_id() == 0 { of_warp } else { 0.0 });
        held[STRAY] = before_piece + of_quads + warp::scan(held[STRAY], |x, y| x + y);
    }
    share::store(sums.add(block_idx().x * PIECE), piece.len(), held);
}

/// Turns a warp's quads into their running sums, and returns their total.
#[inline(always)]
fn scan_in_warp(held: &mut [f32; HELD]) -> f32 {
    let mut total = 0.0;
    unrolled!(n in 0..QUADS => {
        let quad = &mut held[4 * n..][..4];
        (1..4).for_each(|k| quad[k] += quad[k - 1]);
        let up_to = total + warp::scan(quad[3], |x, y| x + y);
        let below = warp::shuffle_up(up_to, 1);
        let before = if lane_id() == 0 { total } else { below };
        (0..4).for_each(|k| quad[k] += before);
        total = warp::shuffle(up_to, WARP - 1);
    });
    total
}

#[inline(always)]
fn post(board: &[Atomic<u64>], level: usize, total: f32) {
    board[block_idx().x * POSTS + level].store(POSTED | u64::from(total.to_bits()));
}

/// Warp n looks at level n, and each lane at one total of the group there. Returns that total, if it
/// is of earlier pieces.
#[inline(always)]
fn look_back(board: &[Atomic<u64>]) -> f32 {
    let (piece, level, lane) = (block_idx().x, warp_id(), lane_id());
    // A total of this level spans 32 to its power of pieces.
    let span = 1 << (5 * level);
    let in_group = piece & (WARP * span - 1);
    let (last_piece, ends_group) =
        (piece - in_group + (lane + 1) * span - 1, in_group == WARP * span - 1);

    let mut posted = 0;
    while posted == 0 && (last_piece < piece || ends_group) {
        posted = board[last_piece * POSTS + level].load();
    }
    let total = f32::from_bits(posted as u32);
    let of_group = warp::sum(total);
    if ends_group && lane == 0 {
        post(board, level + 1, of_group);
    }
    if last_piece < piece {
        total
    } else {
        0.0
    }
}
