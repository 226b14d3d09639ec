//! Attention on the tensor cores: the online softmax again, with a tile wherever there was a number.
//!
//! ```text
//!                   a step's keys                          a step's values
//! Q   --wgmma-->   scores, 16 × BN   --softmax-->   weights   --wgmma-->   acc, 16 × D
//!                  '------------ all in one warp's registers ------------'
//! ```
//!
//! This is FlashAttention (Dao and others, 2022). A block keeps its queries in shared memory, and TMA
//! brings the keys and the values past them. One warpgroup works on its softmax while the other multiplies.
//!
//! The heads of all sequences of a batch lie along one axis, and K and V may have fewer. Query i sees key j
//! if j ≤ i + `diagonal`. A head is padded with zeros from `d` columns to `D`, as a tile past an edge is.

use core::f32::consts::LOG2_E;

use kit::math::fast;
use kit::prelude::*;

/// A block takes `BM` queries, and goes `BN` along the keys at each step.
pub const BM: usize = 128;
pub const BN: usize = 128;
/// Each of 2 warpgroups takes 64 of the queries, and each warp 16.
const GROUP_ROWS: usize = 64;
const WARP_ROWS: usize = 16;
const STAGES: usize = 3;

#[kernel(
    block = 256,
    attention_wgmma_64_bf16(T = Bf16, D = 64),
    attention_wgmma_64_f16(T = F16, D = 64),
    attention_wgmma_128_bf16(T = Bf16, D = 128),
    attention_wgmma_128_f16(T = F16, D = 128)
)]
pub fn attention_wgmma<T: Half, const D: usize>(
    #[shape(heads, queries, d)] q: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d)] k: TmaTensor<T, 3>,
    #[shape(kv_heads, keys, d)] v: TmaTensor<T, 3>,
    // Under a causal mask the last queries have the most to do, so they start first.
    #[shape(heads, queries, d)]
    #[tile(1, BM, D)]
    #[per_warp(1, WARP_ROWS, D)]
    #[bottom_up(8)]
    mut out: TensorOutput<T, 3>,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
    mut own_queries: Pipeline<SwizzledTile<T, BM, D>, 1>,
    mut pipeline: Pipeline<(SwizzledTile<T, BN, D>, SwizzledTile<T, BN, D>), STAGES>,
) {
    let [head, top, _] = out.corner();
    let (kv_head, warp_top) = (head / (heads / kv_heads), top + warp_id() * WARP_ROWS);
    let seen_by = |i: usize| (i as isize + diagonal + 1).clamp(0, keys as isize) as usize;
    // The hardware has 2ˣ, so the scale also turns e into 2.
    let scale = LOG2_E / (d as f32).sqrt();

    // No step is taken for keys that none of the block's queries sees.
    let tiles = |step| (k.tile_at((kv_head, step * BN, 0)), v.tile_at((kv_head, step * BN, 0)));
    let mut stages = pipeline.start(seen_by(top + BM - 1).div_ceil(BN), tiles);
    let q = own_queries.load(q.tile_at((head, top, 0)));
    let q = q.part::<GROUP_ROWS, D>((warp_id() / 4 * GROUP_ROWS, 0));

    let (mut max, mut sum) = (PerRow::splat(f32::MIN), PerRow::splat(0.0));
    let mut acc = RegisterTile::<f32, WARP_ROWS, D>::zeros();
    let mut first_key = 0;
    while let Some((k, v)) = stages.next() {
        let mut scores = RegisterTile::<f32, WARP_ROWS, BN>::from_wgmma(q, k.transposed());
        if first_key + BN > seen_by(warp_top) {
            let is_seen = |i, j| j < seen_by(warp_top + i).saturating_sub(first_key);
            scores =
                scores.map_indexed(|i, j, s| if is_seen(i, j) { s } else { f32::NEG_INFINITY });
        }
        first_key += BN;

        let new_max = max.zip(&scores.reduce_rows(f32::max), f32::max);
        let weight = |score: f32, max: f32| fast::exp2((score - max) * scale);
        let (fade, weights) = (max.zip(&new_max, weight), scores.zip_rows(&new_max, weight));
        max = new_max;

        acc = acc.zip_rows(&fade, |acc, fade| acc * fade);
        let add_up = || weights.reduce_rows(|a, b| a + b);
        let added = acc.wgmma_while(&weights.convert::<T>(), &v, add_up);
        sum = sum.zip(&fade, |sum, fade| sum * fade).zip(&added, |sum, added| sum + added);
    }
    // The greatest score has a weight of 1, so only a query that sees no key has a smaller sum. It gets zeros.
    let result = acc.zip_rows(&sum.map(|sum| 1.0 / sum.max(1.0)), |acc, share| acc * share);
    out.store_tile((head, warp_top, 0), &result.convert());
}
