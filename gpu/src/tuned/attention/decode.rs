//! Attention for a few queries, as when a language model makes its next token.
//!
//! Each key is used about once, so memory sets the speed, and the tensor cores have nothing to add. A warp
//! for each query would leave most of the GPU idle. So each slice of the keys has a warp too, and `combine`
//! puts their results together.

use kit::prelude::*;

use super::row::{attend, Row, WIDTH};
use super::scores::Mask;
use crate::sizes::attention::{DECODE_KEYS, MAX_D, ROW_WARPS};

/// A row is one query of one head. `totals` gets the maximum and the sum of each row of `partial`.
#[kernel(
    block = 32 * ROW_WARPS,
    attention_decode_f32(T = f32),
    attention_decode_bf16(T = Bf16),
    attention_decode_f16(T = F16)
)]
pub fn attention_decode<T: Number>(
    #[shape(heads, queries, d)] q: Tensor<T, 3>,
    #[shape(kv_heads, keys, d)] k: Tensor<T, 3>,
    #[shape(kv_heads, keys, d)] v: Tensor<T, 3>,
    #[shape(slices, heads * queries, d)]
    #[per_warp(1, 1, MAX_D)]
    #[per_thread(1, 1, WIDTH)]
    mut partial: TensorOutput<f32, 3>,
    totals: Scatter<[f32; 2]>,
    slices: usize,
    slice_keys: usize,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    diagonal: isize,
) {
    let [slice, top, _] = partial.corner();
    let (row, rows) = (top + warp_id(), heads * queries);
    if row >= rows {
        return;
    }
    let (head, i) = (row / queries, row % queries);
    let kv_head = head / (heads / kv_heads);
    let mask = Mask { diagonal, end: keys.min((slice + 1) * slice_keys) };
    let own_keys = slice * slice_keys..mask.seen_by(i);
    let Row { max, sum, acc } =
        attend::<T, DECODE_KEYS>(q.at(head).at(i), [k.at(kv_head), v.at(kv_head)], own_keys);
    partial.store_vector((slice, row, lane_id() * WIDTH), acc);
    if lane_id() == 0 {
        totals.store(slice * rows + row, [max, sum]);
    }
}
