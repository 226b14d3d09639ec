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
//! more than ordering them by barriers does, or than giving each a second tile of scores.

use core::mem::size_of;

use kit::math::fast;
use kit::prelude::*;
use kit::raw::hopper::dependent_launch::wait_for_prior_grid;

use super::scores::{share, Mask, Scale, WARP_ROWS};
use crate::sizes::attention::STEP_KEYS as BN;

const GROUP_ROWS: usize = 64;

/// A block takes `BM` queries of a head, past one slice of its keys. The slices lie along `out`'s first
/// axis, each with all heads. Where `Out` is f32, a block leaves its accumulators and `totals` for `combine`.
#[kernel(
    block = 2 * BM,
    blocks_at_once = BLOCKS,
    attention_pipelined_128x192_bf16(T = Bf16, Out = Bf16, D = 128, BM = 192, STAGES = 2, BLOCKS = 1),
    attention_pipelined_128x192_f16(T = F16, Out = F16, D = 128, BM = 192, STAGES = 2, BLOCKS = 1),
    attention_pipelined_128x128_bf16(T = Bf16, Out = Bf16, D = 128, BM = 128, STAGES = 2, BLOCKS = 1),
    attention_pipelined_128x128_f16(T = F16, Out = F16, D = 128, BM = 128, STAGES = 2, BLOCKS = 1),
    attention_pipelined_128x64_bf16(T = Bf16, Out = Bf16, D = 128, BM = 64, STAGES = 3, BLOCKS = 1),
    attention_pipelined_128x64_f16(T = F16, Out = F16, D = 128, BM = 64, STAGES = 3, BLOCKS = 1),
    attention_sliced_128x64_bf16(T = Bf16, Out = f32, D = 128, BM = 64, STAGES = 3, BLOCKS = 1),
    attention_sliced_128x64_f16(T = F16, Out = f32, D = 128, BM = 64, STAGES = 3, BLOCKS = 1),
    attention_pipelined_64x128_bf16(T = Bf16, Out = Bf16, D = 64, BM = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x128_f16(T = F16, Out = F16, D = 64, BM = 128, STAGES = 2, BLOCKS = 2),
    attention_pipelined_64x64_bf16(T = Bf16, Out = Bf16, D = 64, BM = 64, STAGES = 3, BLOCKS = 2),
    attention_pipelined_64x64_f16(T = F16, Out = F16, D = 64, BM = 64, STAGES = 3, BLOCKS = 2),
    attention_sliced_64x64_bf16(T = Bf16, Out = f32, D = 64, BM = 64, STAGES = 3, BLOCKS = 2),
    attention_sliced_64x64_f16(T = F16, Out = f32, D = 64, BM = 64, STAGES = 3, BLOCKS = 2)
)]
pub fn attention_pipelined<
    T: Half,
    Out: Number,
    const D: usize,
    const BM: usize,
    const STAGES: usize,
    const BLOCKS: usize,
>(
    #[shape(heads, queries as usize, d as usize)] q: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d as usize)] k: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d as usize)] v: TmaTensor<T, 3>,
    // The product of such narrow sides needs no check for overflow, which a small launch would feel.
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
    mut q_pipeline: Pipeline<SwizzledTile<T, BM, D>, 1>,
    mut k_pipeline: Pipeline<SwizzledTile<T, BN, D>, STAGES>,
    mut v_pipeline: Pipeline<SwizzledTile<T, BN, D>, STAGES>,
) {
    wait_for_prior_grid();
    let ([layer, top, _], is_sliced) = (out.corner(), size_of::<Out>() == 4);
    let slice = if is_sliced { quotient(layer, heads) } else { 0 };
    let (head, first_key) = (layer - slice * heads, slice * slice_keys);
    let end = if is_sliced { keys.min(first_key + slice_keys) } else { keys };
    let (kv_head, mask) = (quotient(head, group), Mask { diagonal, end });
    let steps = mask.seen_by(top + BM - 1).saturating_sub(first_key).div_ceil(BN).max(1);

    let corner = |step| (kv_head, first_key + step * BN, 0);
    let mut q_stages = q_pipeline.start(1, |_| q.tile_at((head, top, 0)));
    let mut k_stages = k_pipeline.start(steps, |step| k.tile_at(corner(step)));
    let mut v_stages = v_pipeline.start(steps, |step| v.tile_at(corner(step)));
    // By a shuffle, from which ptxas knows that the lanes agree.
    let warp = warp::shuffle(warp_id() as u32, 0) as usize;
    let (q, warp_top) = (q_stages.next().unwrap(), top + warp * WARP_ROWS);
    let q = q.part::<GROUP_ROWS, D>((warp / 4 * GROUP_ROWS, 0));

    let mut softmax =
        Softmax { max: PerRow::splat(f32::MIN), sum: PerRow::splat(0.0), scale: Scale(scale) };
    let mut acc = RegisterTile::<f32, WARP_ROWS, D>::zeros();
    let (mut k, mut left) = (k_stages.next().unwrap(), first_key);
    // With a second way out of this loop, ptxas would keep two copies of the accumulators.
    loop {
        let (scores, v) = RegisterTile::from_wgmma_while(q, k.transposed(), || v_stages.next());
        let scores = mask.apply(scores, (warp_top, left));
        let fade = softmax.raise_max(&scores);
        let weights = softmax.weigh::<T>(scores);
        acc = acc.zip_rows(&fade, |acc, fade| acc * fade);
        let next = acc.wgmma_while(&weights, &v.unwrap(), || k_stages.next());
        let Some(next) = next else { break };
        (k, left) = (next, left + BN);
    }

    if is_sliced {
        let (row, queries) = (lane_id() % WARP_ROWS, queries as usize);
        let own = [softmax.max.get(row), softmax.sum.get(row)];
        if lane_id() < WARP_ROWS && warp_top + row < queries {
            totals.store(layer * queries + warp_top + row, own);
        }
    } else {
        acc = acc.zip_rows(&softmax.sum.map(share), |acc, share| acc * share);
    }
    out.store_tile((layer, warp_top, 0), &acc.convert());
}

/// A GPU divides much faster in 32 bits.
#[inline(always)]
fn quotient(n: usize, by: usize) -> usize {
    (n as u32 / by as u32) as usize
}

type Scores = RegisterTile<f32, WARP_ROWS, BN>;

/// The online softmax of a warp's queries.
struct Softmax {
    max: PerRow<WARP_ROWS>,
    sum: PerRow<WARP_ROWS>,
    scale: Scale,
}

impl Softmax {
    /// Up to here, rounding the scaled maximum moves a weight by under 2⁻¹⁴.
    const LARGE: f32 = 1024.0;

    /// Takes in a step's greatest scores. Returns what all before them fades by.
    #[inline(always)]
    fn raise_max(&mut self, scores: &Scores) -> PerRow<WARP_ROWS> {
        let max = self.max.zip(&scores.reduce_rows(f32::max), f32::max);
        let fade = self.max.zip(&max, |old, new| self.scale.weight(old, new));
        (self.max, self.sum) = (max, self.sum.zip(&fade, |sum, fade| sum * fade));
        fade
    }

    /// The weights of those scores, which it adds to the sums.
    #[inline(always)]
    fn weigh<T: Half>(&mut self, mut scores: Scores) -> RegisterTile<T, WARP_ROWS, BN> {
        let Self { scale, max, .. } = *self;
        // One instruction scales a score and takes the maximum off. A large one is taken off first, or its
        // rounding alone could make a weight overflow.
        let mut offset = max.map(|max| -max * scale.0);
        if offset.any(|offset| offset.abs() > Self::LARGE) {
            (scores, offset) =
                (scores.zip_rows(&max, |score, max| score - max), PerRow::splat(0.0));
        }
        let weights =
            scores.zip_rows(&offset, |score, offset| fast::exp2(score.mul_add(scale.0, offset)));
        let rounded = weights.convert();
        self.sum = self.sum.zip(&weights.reduce_rows(|a, b| a + b), |a, b| a + b);
        rounded
    }
}
