//! Attention with an *online softmax*: one pass over the keys, and no score is ever stored.
//!
//! A softmax takes the greatest score off each, and that is known only at the end. So a query keeps the
//! greatest *so far*, and measures its sums against that. When a greater score comes, the sums *fade*:
//!
//! ```text
//! fade = exp(max - new max)        sum = sum × fade + weight
//! weight = exp(score - new max)    acc = acc × fade + weight × value         out = acc / sum
//! ```
//!
//! A warp takes a query, and each lane four of its columns. The heads of all sequences of a batch lie along
//! one axis, and K and V may have fewer. Query i sees key j if j ≤ i + `diagonal`.

use kit::prelude::*;

/// The most columns that a head can have.
pub const MAX_D: usize = 128;
const WIDTH: usize = MAX_D / 32;
/// A block's queries. They go through the same keys, and so mostly find them in the L1 cache.
pub const WARPS: usize = 16;

#[kernel(
    block = 32 * WARPS,
    attention_online_f32(T = f32),
    attention_online_bf16(T = Bf16),
    attention_online_f16(T = F16)
)]
pub fn attention_online<T: Number>(
    #[shape(heads, queries, d)] q: Tensor<T, 3>,
    #[shape(kv_heads, keys, d)] k: Tensor<T, 3>,
    #[shape(kv_heads, keys, d)] v: Tensor<T, 3>,
    #[shape(heads, queries, d)]
    #[per_warp(1, 1, MAX_D)]
    #[per_thread(1, 1, WIDTH)]
    mut out: TensorOutput<T, 3>,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
) {
    let [head, top, _] = out.corner();
    let (i, col) = (top + warp_id(), lane_id() * WIDTH);
    if i >= queries {
        return;
    }
    let kv_head = head / (heads / kv_heads);
    let seen = (i as isize + diagonal + 1).clamp(0, keys as isize) as usize;
    let scale = 1.0 / (d as f32).sqrt();

    // Past the end of a row these are zeros, which change no sum.
    let query: [T; WIDTH] = q.load_vector((head, i, col));
    let (mut max, mut sum, mut acc) = (f32::MIN, 0.0_f32, [0.0_f32; WIDTH]);
    for j in 0..seen {
        let key: [T; WIDTH] = k.load_vector((kv_head, j, col));
        let value: [T; WIDTH] = v.load_vector((kv_head, j, col));
        let own = (0..WIDTH).fold(0.0, |own, c| query[c].to_f32().mul_add(key[c].to_f32(), own));
        let score = warp::sum(own) * scale;

        let new_max = max.max(score);
        let (fade, weight) = ((max - new_max).exp(), (score - new_max).exp());
        (max, sum) = (new_max, sum.mul_add(fade, weight));
        for c in 0..WIDTH {
            acc[c] = acc[c].mul_add(fade, weight * value[c].to_f32());
        }
    }
    // The greatest score has a weight of 1, so only a query that sees no key has a smaller sum. It gets zeros.
    out.store_vector((head, i, col), acc.map(|total| T::from_f32(total / sum.max(1.0))));
}
