//! Attention as its formula reads: out = softmax(Q Kᵀ / √d) V, in three launches.
//!
//! ```text
//! Q, K --attention_scores--> scores --softmax_rows--> weights --attention_mix--> out
//!                            '----- queries × keys, for each head -----'   ^
//!                                                                          V
//! ```
//!
//! Each query scores every key, the softmax turns its scores into weights, and the weights mix the values.
//! What lies between the launches grows with the square of the length, and crosses the memory bus four times.
//!
//! The heads of all sequences of a batch lie along one axis. K and V may have fewer, and then each serves a
//! *group* of neighbouring heads of Q. Query i sees key j if j ≤ i + `diagonal`.

use kit::prelude::*;

#[kernel(
    block = (32, 8),
    attention_scores_f32(T = f32),
    attention_scores_bf16(T = Bf16),
    attention_scores_f16(T = F16)
)]
pub fn attention_scores<T: Number>(
    #[shape(heads, queries, d)] q: Tensor<T, 3>,
    #[shape(kv_heads, keys, d)] k: Tensor<T, 3>,
    #[shape(heads, queries, keys)] mut scores: TensorOutput<f32, 3>,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
) {
    let k = k.at(block_idx().z / (heads / kv_heads));
    let scale = 1.0 / (d as f32).sqrt();
    scores.fill(|[head, i, j]| {
        if j as isize > i as isize + diagonal {
            // The softmax gives this no weight.
            return f32::NEG_INFINITY;
        }
        dot(q.at(head).row(i).pairs(k.row(j))) * scale
    });
}

#[kernel(
    block = (32, 8),
    attention_mix_f32(T = f32),
    attention_mix_bf16(T = Bf16),
    attention_mix_f16(T = F16)
)]
pub fn attention_mix<T: Number>(
    #[shape(heads, queries, keys)] weights: Tensor<f32, 3>,
    #[shape(kv_heads, keys, d)] v: Tensor<T, 3>,
    #[shape(heads, queries, d)] mut out: TensorOutput<T, 3>,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
) {
    let v = v.at(block_idx().z / (heads / kv_heads));
    out.fill(|[head, i, col]| {
        // A query that sees no key has NaN for weights, and so gets zeros.
        let seen = (i as isize + diagonal + 1).max(0) as usize;
        T::from_f32(dot(weights.at(head).row(i).pairs(v.column(col)).take(seen)))
    });
}

#[inline(always)]
fn dot<A: Number, B: Number>(pairs: impl Iterator<Item = (A, B)>) -> f32 {
    pairs.fold(0.0, |sum, (a, b)| a.to_f32().mul_add(b.to_f32(), sum))
}
