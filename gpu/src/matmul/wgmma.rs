//! Rung 5: let the hardware do the fetching. On Hopper, warps only give orders.
//!
//! ```text
//! global --TMA--> ring of stages --wgmma--> registers --stmatrix--> outbox --TMA--> global
//!        1 thread                  2 warpgroups, 64 × 256 each
//! ```
//!
//! In `mma` every thread works out addresses, copies its share and loads pieces into registers.
//! Here one producer thread asks the copy engine for whole tiles, and the tensor cores read them
//! from shared memory by themselves. Two blocks form a cluster, and each fetches half of B's tile
//! for both. `parts/ring.rs` has the barriers that pace all this.

use super::parts::ring::{self, Corners, Ring, CONSUMER_REGISTERS, PRODUCER_REGISTERS};
use super::parts::schedule::pieces;
use crate::device::ampere::{convert::bf16_pair, shared::SharedAddress};
use crate::device::hopper::tma::{self, TensorMap};
use crate::device::hopper::wgmma::{self, Descriptor, Sums};
use crate::device::hopper::{cluster, warp};
use crate::tilings::hopper::{
    BF16 as TILE, BF16_STAGE_BYTES, CLUSTER_BLOCKS, CONSUMER_WARPS, OUTBOX_BYTES, WARP_ROWS,
};
use crate::tilings::ROW_VALUES;
use cuda_std::{kernel, thread};

/// A stage is A's tile, and then B's as boxes of 64 columns.
const A_BYTES: usize = TILE.rows * TILE.depth * 2;
const BOX_BYTES: usize = TILE.depth * ROW_VALUES * 2;
const BOXES: usize = TILE.cols / ROW_VALUES;

/// # Safety
/// The maps describe bf16 matrices of these sizes, with tiles of `TILE.rows`, `TILE.depth` and
/// `WARP_ROWS` rows. Blocks have `TILE.threads` threads and `BF16_SHARED_BYTES` of shared memory.
#[kernel]
#[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(384, 1, 2)))]
pub unsafe fn wgmma(a: TensorMap, b: TensorMap, c: TensorMap, rows: u32, inner: u32, cols: u32) {
    let t = thread::thread_idx_x();
    if t == 32 {
        a.prefetch();
        b.prefetch();
    }
    let ring = Ring::new(TILE.stages, BF16_STAGE_BYTES);
    let (corners, steps) = (Corners::new(TILE, rows, cols), pieces(inner, TILE.depth));
    let warp = warp::uniform(t / 32) as usize;
    if warp < CONSUMER_WARPS {
        wgmma::take_registers::<CONSUMER_REGISTERS>();
        consume(ring, corners, steps, warp, &c);
    } else {
        wgmma::give_up_registers::<PRODUCER_REGISTERS>();
        if t as usize == CONSUMER_WARPS * 32 {
            produce(ring, corners, steps, &a, &b);
        }
    }
    // A block must stay while the other may still arrive at its barriers.
    cluster::sync();
}

#[inline(always)]
unsafe fn produce(mut ring: Ring, corners: Corners, steps: u32, a: &TensorMap, b: &TensorMap) {
    for [top, left] in corners {
        for step in 0..steps {
            let (stage, r) = (ring.next_to_fill(), step as usize * TILE.depth);
            a.load([top, r], stage.tiles, stage.full);
            for own in 0..BOXES / CLUSTER_BLOCKS {
                let which = own * CLUSTER_BLOCKS + ring::rank();
                let to = stage.tiles.plus(A_BYTES + which * BOX_BYTES);
                b.load_for_all([r, left + which * ROW_VALUES], to, stage.full, CLUSTER_BLOCKS);
            }
        }
    }
}

/// A finished tile is rounded to bf16 and set aside. It leaves a box at a time during the first
/// steps of the next tile, so that the tensor cores never wait for it.
#[inline(always)]
unsafe fn consume(mut ring: Ring, corners: Corners, steps: u32, warp: usize, c: &TensorMap) {
    let outbox = ring.end().plus(warp * OUTBOX_BYTES);
    let mut sums = Sums([0.0; 128]);
    let mut finished = [0; 64];
    let mut finished_corner = None;
    for [top, left] in corners {
        multiply(&mut ring, &mut sums, warp, 0);
        crate::unrolled!(which in 0..BOXES => {
            if let Some(corner) = finished_corner {
                send_box(&finished, which, outbox, corner, c);
            }
            if which + 1 < BOXES && (which as u32 + 1) < steps {
                multiply(&mut ring, &mut sums, warp, which as u32 + 1);
            }
        });
        for step in BOXES as u32..steps {
            multiply(&mut ring, &mut sums, warp, step);
        }
        sums.wait::<0>();
        ring.release(0);
        for pair in 0..64 {
            finished[pair] = bf16_pair(sums.0[2 * pair], sums.0[2 * pair + 1]);
        }
        finished_corner = Some([top + warp * WARP_ROWS, left]);
    }
    if let Some(corner) = finished_corner {
        crate::unrolled!(which in 0..BOXES => {
            send_box(&finished, which, outbox, corner, c);
        });
    }
    tma::wait_for_stores::<0>();
}

/// Starts one step's products, and releases the step before once it is done.
#[inline(always)]
unsafe fn multiply(ring: &mut Ring, sums: &mut Sums<128>, warp: usize, step: u32) {
    let tiles = ring.next_to_read().tiles;
    let (a, b) = (tiles.plus(warp / 4 * wgmma::ROWS * TILE.depth * 2), tiles.plus(A_BYTES));
    wgmma::begin();
    for piece in 0..TILE.depth / wgmma::DEPTH {
        let r = piece * wgmma::DEPTH;
        sums.multiply_add(Descriptor::of_a(a, r), Descriptor::of_b(b, r), step > 0 || r > 0);
    }
    wgmma::commit();
    if step > 0 {
        wgmma::wait::<1>();
        ring.release(1);
    }
}

/// Sends 64 columns of the warp's rows to C, through the half of the outbox used longest ago.
#[inline(always)]
unsafe fn send_box(
    pairs: &[u32; 64],
    which: usize,
    outbox: SharedAddress,
    [top, left]: [usize; 2],
    c: &TensorMap,
) {
    let lane = thread::thread_idx_x() as usize % 32;
    let half = outbox.plus(which % 2 * OUTBOX_BYTES / 2);
    tma::wait_for_stores::<1>();
    warp::sync();
    for piece in 0..ROW_VALUES / 16 {
        let p = which * 16 + piece * 4;
        let row = half.swizzled(lane % 16, piece * 16 + lane / 16 * 8);
        warp::store_piece(row, [pairs[p], pairs[p + 1], pairs[p + 2], pairs[p + 3]]);
    }
    tma::publish_writes();
    warp::sync();
    if lane == 0 {
        c.store([top, left + which * ROW_VALUES], half);
    }
}
