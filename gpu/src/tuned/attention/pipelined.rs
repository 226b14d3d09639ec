//! The course's `attention_wgmma`, tuned for any shape.
//!
//! A warpgroup's step is a chain, and whatever it waits for lets the tensor cores idle. So keys and values
//! have a pipeline each, which is moved on while the tensor cores work on the other:
//!
//! ```text
//! tensor cores    Q × Kᵀ                                 weights × V
//! threads         wait for V, ask for more    softmax    wait for K, ask for more
//! ```
//!
//! An SM holds three or four warpgroups where it can, so that one always has a product to start. That gains
//! more than ordering them by barriers does, or than giving each a second tile of scores. They are best in
//! separate blocks, so that one block's start and end overlap another's steps.

use core::mem::size_of;

use kit::prelude::*;
use kit::raw::hopper::dependent_launch::wait_for_prior_grid;

use super::scores::{share, Mask, Scale, WARP_ROWS};
use super::softmax::Softmax;

const GROUP_ROWS: usize = 64;

/// A block takes `BM` queries of a head past one slice of its keys, `BN` at a step. A head has up to `D`
/// columns, and a tile has `PITCH`, since TMA fills 64 at a time.
///
/// The slices lie along `out`'s first axis, each with all heads. Where `Out` is f32, a block leaves its
/// accumulators and `totals` for `combine`.
#[kernel(
    block = 2 * BM,
    blocks_at_once = BLOCKS,
    attention_pipelined_128x64x128_bf16(T = Bf16, Out = Bf16, BM = 128, BN = 64, D = 128, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x64x128_f16(T = F16, Out = F16, BM = 128, BN = 64, D = 128, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x64x128_bf16(T = Bf16, Out = Bf16, BM = 64, BN = 64, D = 128, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x64x128_f16(T = F16, Out = F16, BM = 64, BN = 64, D = 128, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x128x128_bf16(T = Bf16, Out = Bf16, BM = 64, BN = 128, D = 128, PITCH = 128, STAGES = 3, BLOCKS = 1),
    attention_pipelined_64x128x128_f16(T = F16, Out = F16, BM = 64, BN = 128, D = 128, PITCH = 128, STAGES = 3, BLOCKS = 1),
    attention_pipelined_192x128x96_bf16(T = Bf16, Out = Bf16, BM = 192, BN = 128, D = 96, PITCH = 128, STAGES = 2, BLOCKS = 1),
    attention_pipelined_192x128x96_f16(T = F16, Out = F16, BM = 192, BN = 128, D = 96, PITCH = 128, STAGES = 2, BLOCKS = 1),
    attention_pipelined_128x64x96_bf16(T = Bf16, Out = Bf16, BM = 128, BN = 64, D = 96, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x64x96_f16(T = F16, Out = F16, BM = 128, BN = 64, D = 96, PITCH = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x128x64_bf16(T = Bf16, Out = Bf16, BM = 128, BN = 128, D = 64, PITCH = 64, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x128x64_f16(T = F16, Out = F16, BM = 128, BN = 128, D = 64, PITCH = 64, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x64x64_bf16(T = Bf16, Out = Bf16, BM = 128, BN = 64, D = 64, PITCH = 64, STAGES = 2, BLOCKS = 2),
    attention_pipelined_128x64x64_f16(T = F16, Out = F16, BM = 128, BN = 64, D = 64, PITCH = 64, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x64x64_bf16(T = Bf16, Out = Bf16, BM = 64, BN = 64, D = 64, PITCH = 64, STAGES = 3, BLOCKS = 4),
    attention_pipelined_64x64x64_f16(T = F16, Out = F16, BM = 64, BN = 64, D = 64, PITCH = 64, STAGES = 3, BLOCKS = 4),
    attention_pipelined_128x64x32_bf16(T = Bf16, Out = Bf16, BM = 128, BN = 64, D = 32, PITCH = 64, STAGES = 3, BLOCKS = 3),
    attention_pipelined_128x64x32_f16(T = F16, Out = F16, BM = 128, BN = 64, D = 32, PITCH = 64, STAGES = 3, BLOCKS = 3),
    attention_sliced_64x128x128_bf16(T = Bf16, Out = f32, BM = 64, BN = 128, D = 128, PITCH = 128, STAGES = 3, BLOCKS = 1),
    attention_sliced_64x128x128_f16(T = F16, Out = f32, BM = 64, BN = 128, D = 128, PITCH = 128, STAGES = 3, BLOCKS = 1),
    attention_sliced_64x64x64_bf16(T = Bf16, Out = f32, BM = 64, BN = 64, D = 64, PITCH = 64, STAGES = 3, BLOCKS = 4),
    attention_sliced_64x64x64_f16(T = F16, Out = f32, BM = 64, BN = 64, D = 64, PITCH = 64, STAGES = 3, BLOCKS = 4)
)]
pub fn attention_pipelined<
    T: Half,
    Out: Number,
    const BM: usize,
    const BN: usize,
    const D: usize,
    const PITCH: usize,
    const STAGES: usize,
    const BLOCKS: usize,
>(
    #[shape(heads, queries as usize, d as usize)] q: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d as usize)] k: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d as usize)] v: TmaTensor<T, 3>,
    // The product of such narrow sides is quick to check for overflow, which a small launch would feel.
    #[shape(layers as usize, queries as usize, d as usize)]
    #[tile(1, BM, D)]
    #[per_warp(1, WARP_ROWS, D)]
    #[bottom_up(band)]
    mut out: TensorOutput<Out, 3>,
    totals: Scatter<[f32; 2]>,
    layers: u16,
    band: usize,
    slice_keys: usize,
    group: usize,
    scale: f32,
    heads: usize,
    kv_heads: usize,
    queries: u32,
    keys: usize,
    d: u16,
    diagonal: isize,
    mut q_pipeline: Pipeline<SwizzledTile<T, BM, PITCH>, 1>,
    mut k_pipeline: Pipeline<SwizzledTile<T, BN, PITCH>, STAGES>,
    mut v_pipeline: Pipeline<SwizzledTile<T, BN, PITCH>, STAGES>,
) {
    wait_for_prior_grid();
    let ([layer, top, _], is_sliced) = (out.corner(), size_of::<Out>() == 4);
    let slice = if is_sliced { quotient(layer, heads) } else { 0 };
    let (head, first_key) = (layer - slice * heads, slice * slice_keys);
    let mut q_stages = q_pipeline.start(1, |_| q.tile_at((head, top, 0)));

    let end = if is_sliced { keys.min(first_key + slice_keys) } else { keys };
    let (kv_head, mask) = (quotient(head, group), Mask { diagonal, end });
    let steps = mask.seen_by(top + BM - 1).saturating_sub(first_key).div_ceil(BN).max(1);
    let corner = |step| (kv_head, first_key + step * BN, 0);
    let mut k_stages = k_pipeline.start(steps, |step| k.tile_at(corner(step)));
    let mut v_stages = v_pipeline.start(steps, |step| v.tile_at(corner(step)));

    // By a shuffle, from which ptxas knows that the lanes agree.
    let warp = warp::shuffle(warp_id() as u32, 0) as usize;
    let (warp_top, group_top) = (top + warp * WARP_ROWS, top + warp / 4 * GROUP_ROWS);
    let q = q_stages.next().unwrap();
    let q = q.part::<GROUP_ROWS, D>((warp / 4 * GROUP_ROWS, 0));
    // Those that this warpgroup needs. Under a mask or at the last query, it may end before the others.
    let group_keys =
        if group_top < queries as usize { mask.seen_by(group_top + GROUP_ROWS - 1) } else { 0 };

    let mut softmax = Softmax::new(Scale(scale));
    let mut acc = RegisterTile::<f32, WARP_ROWS, D>::zeros();
    let (mut k, mut left) = (k_stages.next().unwrap(), first_key);
    // With a second way out of this loop, ptxas would keep two copies of the accumulators.
    loop {
        let k_part = k.part::<BN, D>((0, 0)).transposed();
        let (scores, v) = RegisterTile::from_wgmma_while(q, k_part, || v_stages.next().unwrap());
        let scores = mask.apply::<BN>(scores, (warp_top, left));
        let weights = softmax.weigh::<T, BN, D>(scores, &mut acc);
        let next = acc.wgmma_while(&weights, v.part::<BN, D>((0, 0)), || k_stages.next());
        left += BN;
        let Some(next) = next.filter(|_| (left as u32) < group_keys as u32) else { break };
        k = next;
    }

    let (max, sum) = softmax.totals();
    if is_sliced {
        let (row, queries) = (lane_id() % WARP_ROWS, queries as usize);
        let own = [max.get(row), sum.get(row)];
        if lane_id() < WARP_ROWS && warp_top + row < queries {
            totals.store(layer * queries + warp_top + row, own);
        }
    } else {
        acc = acc.zip_rows(&sum.map(share), |acc, share| acc * share);
    }
    out.store_tile((layer, warp_top, 0), &acc.convert());
    // A stage is refilled only when every warp has passed it.
    while BM > GROUP_ROWS && v_stages.next().is_some() {
        k_stages.next();
    }
}

/// A GPU divides much faster in 32 bits.
#[inline(always)]
fn quotient(n: usize, by: usize) -> usize {
    (n as u32 / by as u32) as usize
}
