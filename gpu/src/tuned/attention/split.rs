//! Attention in f32 on the tensor cores, by error-corrected splitting. Every value is two f16 parts, and
//! every product is three:
//!
//! ```text
//! a × b  =  low × high  +  high × low  +  high × high  +  (low × low, too small to matter)
//! ```
//!
//! `parts` has split Q, K and V, and the weights are split here. The tensor cores cut their sums off where
//! f32 would round them. So the small products come first, and each step's sum starts from zero and is
//! added to the accumulators by the CUDA cores.
//!
//! What the parts cannot carry comes out as NaN. A warp that has one makes its queries again, in plain f32.

use kit::prelude::*;
use kit::raw::hopper::dependent_launch::wait_for_prior_grid;
use kit::{Part, Vec4};

use super::parts::Tiles;
use super::row::{attend, Row, Team};
use super::scores::{share, Mask, Scale, WARP_ROWS};
use crate::sizes::attention::{MAX_D, PART_ROWS};

/// The greatest weight of a step. It is near the top of f16's range, so that small ones keep their bits.
const GAIN: f32 = (1 << 14) as f32;
/// The neighbouring columns that a lane has, where a warp makes a query again.
const WIDTH: usize = MAX_D / 32;
/// A tile's high parts, above its low ones.
const STACKED: usize = 2 * PART_ROWS;

/// A block takes `ROWS / 2` queries, whose parts are `ROWS` rows. Q, K and V serve only for making them again.
#[kernel(
    block = ROWS,
    blocks_at_once = BLOCKS,
    attention_split_64x64(D = 64, ROWS = 128, STAGES = 3, BLOCKS = 3),
    attention_split_128x64(D = 128, ROWS = 128, STAGES = 2, BLOCKS = 2),
    attention_split_128x128(D = 128, ROWS = 256, STAGES = 5, BLOCKS = 1)
)]
pub fn attention_split<
    const D: usize,
    const ROWS: usize,
    const STAGES: usize,
    const BLOCKS: usize,
>(
    #[shape(scales.len() * STACKED, D)] parts: TmaTensor<F16, 2>,
    scales: &[f32],
    #[shape(heads, queries, d)] q: Tensor<f32, 3>,
    #[shape(kv_heads, keys, d)] k: Tensor<f32, 3>,
    #[shape(kv_heads, keys, d)] v: Tensor<f32, 3>,
    #[shape(heads, queries, d)]
    #[tile(1, ROWS / 2, MAX_D)]
    #[per_warp(1, WARP_ROWS, MAX_D)]
    #[per_thread(1, 1, WIDTH)]
    #[bottom_up(band)]
    mut out: TensorOutput<f32, 3>,
    band: usize,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
    mut own_queries: Pipeline<SwizzledTile<F16, ROWS, D>, 1>,
    mut pipeline: Pipeline<SwizzledTile<F16, STACKED, D>, STAGES>,
) {
    wait_for_prior_grid();
    let [head, top, _] = out.corner();
    // By a shuffle, from which ptxas knows that the lanes agree.
    let warp = warp::shuffle(warp_id() as u32, 0) as usize;
    let (kv_head, warp_top) = (head / (heads / kv_heads), top + warp * WARP_ROWS);
    let (mask, scale) = (Mask { diagonal, end: keys }, Scale::of(d));
    let tiles = Tiles::of(heads, kv_heads, queries, keys);
    let first_q = head * tiles.in_q_head + top / PART_ROWS;
    let (first_k, first_v) = (
        tiles.first_of_k + kv_head * tiles.in_kv_head,
        tiles.first_of_v + kv_head * tiles.in_kv_head,
    );

    // A tile of keys, then one of values, and so on.
    let steps = mask.seen_by(top + ROWS / 2 - 1).div_ceil(PART_ROWS);
    let mut stages = pipeline.start(2 * steps, |n| {
        parts.tile_at(((if n % 2 == 0 { first_k } else { first_v } + n / 2) * STACKED, 0))
    });
    let group = warp / 4;
    let q_scale = scales[first_q + group];
    let q_parts = own_queries.load(parts.tile_at((first_q * STACKED, 0)));
    let [q_high, q_low] = unstack(&q_parts, group * STACKED);

    let (mut max, mut sum) = (PerRow::splat(f32::MIN), PerRow::splat(0.0));
    let mut acc = RegisterTile::<f32, WARP_ROWS, D>::zeros();
    for step in 0..steps {
        let (qk_scale, v_scale) = (q_scale * scales[first_k + step], scales[first_v + step]);
        let k_parts = stages.next().unwrap();
        let [k_high, k_low] = unstack(&k_parts, 0);
        let mut scores =
            RegisterTile::<f32, WARP_ROWS, PART_ROWS>::from_wgmma(q_low, k_high.transposed());
        scores.wgmma(q_high, k_low.transposed());
        scores.wgmma(q_high, k_high.transposed());
        let scores = mask.apply(scores.map(|s| s * qk_scale), (warp_top, step * PART_ROWS));

        // Against the step's own maximum, so that f16 can hold them however small they turn out.
        let own_max = scores.reduce_rows(f32::max).map(|max| max.max(f32::MIN));
        let weights = scores.zip_rows(&own_max, |score, max| scale.weight(score, max) * GAIN);
        let high = weights.convert::<F16>();
        let low = weights.zip(&high.convert(), |weight, high| weight - high).convert::<F16>();

        let v_parts = stages.next().unwrap();
        let [v_high, v_low] = unstack(&v_parts, 0);
        let mut mixed = RegisterTile::<f32, WARP_ROWS, D>::from_wgmma(&low, v_high);
        let new_max = max.zip(&own_max, f32::max);
        let fade = max.zip(&new_max, |old, new| scale.weight(old, new));
        let own_fade = own_max.zip(&new_max, |own, new| scale.weight(own, new));
        mixed.wgmma(&high, v_low);
        acc = mixed.wgmma_while(&high, v_high, || acc.zip_rows(&fade, |acc, fade| acc * fade));
        let factor = own_fade.map(|fade| fade * v_scale);
        acc = acc.zip(&mixed.zip_rows(&factor, |mixed, factor| mixed * factor), |a, b| a + b);
        let added = weights.reduce_rows(|a, b| a + b).zip(&own_fade, |sum, fade| sum * fade);
        sum = sum.zip(&fade, |sum, fade| sum * fade).zip(&added, |sum, added| sum + added);
        max = new_max;
    }

    let result = acc.zip_rows(&sum.map(share), |acc, share| acc * share);
    // Zero times a value is zero only if that is finite.
    let spoilt = result.map(|value| value * 0.0).reduce_rows(|a, b| a + b);
    if !spoilt.any(f32::is_nan) {
        return out.store_tile((head, warp_top, 0), &result);
    }
    for i in warp_top..queries.min(warp_top + WARP_ROWS) {
        let packet = |input: Tensor<f32, 3>, head, row| {
            Vec4(input.load_vector::<WIDTH>((head, row, lane_id() * WIDTH)).map(f32::to_bits))
        };
        let load = |j| [packet(k, kv_head, j), packet(v, kv_head, j)];
        let Row { sum, acc, .. } = attend::<f32, WIDTH, 2>(
            packet(q, head, i),
            load,
            0..mask.seen_by(i),
            scale,
            Team::WHOLE_WARP,
        );
        out.store_vector((head, i, lane_id() * WIDTH), acc.map(|acc| acc * share(sum)));
    }
}

/// The high and the low parts of the tile that starts at this row.
#[inline(always)]
fn unstack<'t, const ROWS: usize, const D: usize>(
    stack: &'t SwizzledTile<F16, ROWS, D, Reading>,
    top: usize,
) -> [Part<'t, F16, ROWS, PART_ROWS, D>; 2] {
    [stack.part((top, 0)), stack.part((top + PART_ROWS, 0))]
}
