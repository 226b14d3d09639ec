//! Rung 6: f32 on the tensor cores, which take only 16-bit inputs (Ootomo and Yokota, 2022).
//!
//! `parts/f16_parts.rs` has written each value as `high + low / 2048`, two f16 that keep 22 bits. So
//!
//! ```text
//! a × b  =  high × high  +  (high × low + low × high) / 2048  +  a term too small to matter
//! ```
//!
//! That is three times the work, on units some thirteen times as fast. The frame is that of `wgmma`.
//!
//! Tensor cores round their running sum toward zero, an error that adds up instead of cancelling.
//! So high × high starts afresh at every step, and is moved into an ordinary f32 sum while the
//! tensor cores work on the cross terms. Those are 2048 times smaller, and so is their error.

use super::parts::f16_parts::{Scale, LOW_WEIGHT};
use super::parts::ring::{self, Corners, Ring, CONSUMER_REGISTERS, PRODUCER_REGISTERS};
use super::parts::schedule::pieces;
use crate::device::hopper::tma::TensorMap;
use crate::device::hopper::wgmma::{self, Descriptor, Sums};
use crate::device::hopper::{cluster, launch, warp};
use crate::tilings::hopper::{
    CLUSTER_BLOCKS, CONSUMER_WARPS, SPLIT as TILE, SPLIT_STAGE_BYTES, WARP_ROWS,
};
use crate::tilings::ROW_VALUES;
use cuda_std::{kernel, thread};

/// A stage is four tiles of this size: A's high and low parts, and then B's.
const PART_BYTES: usize = SPLIT_STAGE_BYTES / 4;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Pair([f32; 2]);

/// # Safety
/// The maps describe the parts of A and B, with tiles of `TILE.rows` and `TILE.depth` rows. `peaks`
/// is as `find_peaks` left it, and `c` holds `rows * cols` elements. Blocks have `TILE.threads`
/// threads and `SPLIT_SHARED_BYTES` of shared memory.
#[kernel]
#[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds(384, 1, 2)))]
pub unsafe fn split(
    a_high: TensorMap,
    a_low: TensorMap,
    b_high: TensorMap,
    b_low: TensorMap,
    peaks: *const u32,
    c: *mut f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let t = thread::thread_idx_x();
    let mut ring = Ring::new(TILE.stages, SPLIT_STAGE_BYTES);
    let (corners, steps) = (Corners::new(TILE, rows, cols), pieces(inner, TILE.depth));
    let warp = warp::uniform(t / 32) as usize;
    launch::take_turn();
    if warp < CONSUMER_WARPS {
        wgmma::take_registers::<CONSUMER_REGISTERS>();
        for [top, left] in corners {
            let sums = multiply(&mut ring, steps, warp);
            store(&sums, [top + warp * WARP_ROWS, left], peaks, c, [rows as usize, cols as usize]);
        }
    } else {
        wgmma::give_up_registers::<PRODUCER_REGISTERS>();
        if t as usize == CONSUMER_WARPS * 32 {
            produce(ring, corners, steps, [&a_high, &a_low], [&b_high, &b_low]);
        }
    }
    // A block must stay while the other may still arrive at its barriers.
    cluster::sync();
}

#[inline(always)]
unsafe fn produce(
    mut ring: Ring,
    corners: Corners,
    steps: u32,
    a: [&TensorMap; 2],
    b: [&TensorMap; 2],
) {
    // B's tile is two boxes wide, and each block of the cluster fetches one.
    let (box_col, box_offset) = (ring::rank() * ROW_VALUES, ring::rank() * PART_BYTES / 2);
    for [top, left] in corners {
        for step in 0..steps {
            let (stage, r) = (ring.next_to_fill(), step as usize * TILE.depth);
            for part in 0..2 {
                a[part].load([top, r], stage.tiles.plus(part * PART_BYTES), stage.full);
                let to = stage.tiles.plus((2 + part) * PART_BYTES + box_offset);
                b[part].load_for_all([r, left + box_col], to, stage.full, CLUSTER_BLOCKS);
            }
        }
    }
}

/// This thread's share of one tile of the scaled product, laid out as in [`Sums`].
#[inline(always)]
unsafe fn multiply(ring: &mut Ring, steps: u32, warp: usize) -> [f32; 64] {
    let (mut total, mut highs, mut cross) = ([0.0; 64], Sums([0.0; 64]), Sums([0.0; 64]));
    for step in 0..steps {
        let tiles = ring.next_to_read().tiles;
        let own_rows = warp / 4 * wgmma::ROWS * TILE.depth * 2;
        let a = |part: usize, r| Descriptor::of_a(tiles.plus(part * PART_BYTES + own_rows), r);
        let b = |part: usize, r| Descriptor::of_b(tiles.plus((2 + part) * PART_BYTES), r);
        let (high, low) = (0, 1);

        wgmma::begin();
        for piece in 0..TILE.depth / wgmma::DEPTH {
            let r = piece * wgmma::DEPTH;
            highs.multiply_add(a(high, r), b(high, r), r > 0);
        }
        wgmma::commit();
        for piece in 0..TILE.depth / wgmma::DEPTH {
            let r = piece * wgmma::DEPTH;
            cross.multiply_add(a(high, r), b(low, r), true);
            cross.multiply_add(a(low, r), b(high, r), true);
        }
        wgmma::commit();

        // Leaves only this step's cross terms running, so the step before is done with its stage.
        highs.wait::<1>();
        if step > 0 {
            ring.release(1);
        }
        for k in 0..64 {
            total[k] += highs.0[k];
        }
    }
    cross.wait::<0>();
    ring.release(0);
    for k in 0..64 {
        total[k] += cross.0[k] * LOW_WEIGHT;
    }
    total
}

/// Undoes the scaling of each row and column, and writes the warp's 16 rows from `[top, left]`.
#[inline(always)]
unsafe fn store(
    sums: &[f32; 64],
    [top, left]: [usize; 2],
    peaks: *const u32,
    c: *mut f32,
    [rows, cols]: [usize; 2],
) {
    let lane = thread::thread_idx_x() as usize % 32;
    let (top, left) = (top + lane / 4, left + lane % 4 * 2);
    let row_factor = |row: usize| Scale::of(*peaks.add(row.min(rows - 1))).undo();
    let col_factor = |col: usize| Scale::of(*peaks.add(rows + col.min(cols - 1))).undo();
    let row_factors = [row_factor(top), row_factor(top + 8)];
    let mut col_factors = [[0.0; 2]; TILE.cols / 8];
    for eight in 0..TILE.cols / 8 {
        col_factors[eight] = [col_factor(left + eight * 8), col_factor(left + eight * 8 + 1)];
    }
    crate::unrolled!(half in 0..2 => {
        for eight in 0..TILE.cols / 8 {
            let (row, col, k) = (top + half * 8, left + eight * 8, eight * 4 + half * 2);
            let value = |j: usize| sums[k + j] * (row_factors[half] * col_factors[eight][j]);
            if row < rows && col < cols {
                let to = c.add(row * cols + col);
                if cols % 2 == 0 {
                    *to.cast() = Pair([value(0), value(1)]);
                } else {
                    *to = value(0);
                    if col + 1 < cols {
                        *to.add(1) = value(1);
                    }
                }
            }
        }
    });
}
