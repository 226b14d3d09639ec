//! Attention for a few queries, as when a language model makes its next token.
//!
//! Each key is used about once, so memory sets the speed, and the tensor cores have nothing to add. A whole
//! block takes a query, so that a few hundred keys are all on their way at once. Where that still leaves
//! the GPU idle, each slice of the keys has a block, and `combine` puts their results together.

use kit::prelude::*;

use super::row::{attend, Packet, Row, Team};
use super::scores::{share, Mask, Scale};
use crate::sizes::attention::{DECODE_BLOCKS_AT_ONCE, DECODE_KEYS, DECODE_THREADS as THREADS};

/// A row is one query of one head. The grid has the rows along x, and the slices along y. With one slice
/// the result goes to `out`. Otherwise `partial` gets the accumulators, and `totals` each row's maximum and sum.
///
/// The inputs' `d` columns are padded with zeros to whole `packets` of `WIDTH`.
#[kernel(
    block = THREADS,
    blocks_at_once = DECODE_BLOCKS_AT_ONCE,
    attention_decode_f32(T = f32, WIDTH = 4),
    attention_decode_bf16(T = Bf16, WIDTH = 8),
    attention_decode_f16(T = F16, WIDTH = 8)
)]
pub fn attention_decode<T: Number, const WIDTH: usize>(
    #[shape(heads as usize, queries as usize, packets as usize)] q: Tensor<Packet, 3>,
    #[shape(kv_heads as usize, keys as usize, packets as usize)] k: Tensor<Packet, 3>,
    #[shape(kv_heads as usize, keys as usize, packets as usize)] v: Tensor<Packet, 3>,
    out: Scatter<T>,
    partial: Scatter<f32>,
    totals: Scatter<[f32; 2]>,
    slice_keys: usize,
    heads: u32,
    kv_heads: u32,
    queries: u32,
    keys: u32,
    packets: u8,
    d: u8,
    scale: f32,
    diagonal: isize,
    mut accumulators: Shared<[f32; WIDTH], THREADS>,
    mut of_warps: Shared<[f32; 2], THREADS>,
) {
    #[cfg(feature = "attention-hopper")]
    kit::raw::hopper::dependent_launch::wait_for_prior_grid();
    let (row, slice, t, d) = (block_idx().x, block_idx().y, thread_idx().x, d as usize);
    // A GPU divides much faster in 32 bits.
    let (head, i) = (row as u32 / queries, (row as u32 % queries) as usize);
    let kv_head = (head / (heads / kv_heads)) as usize;
    let mask = Mask { diagonal, end: (keys as usize).min((slice + 1) * slice_keys) };
    // A team has a lane for each packet.
    let shift = u32::from(packets).next_power_of_two().trailing_zeros();
    let team = Team { number: t >> shift, count: THREADS >> shift, lanes: 1 << shift };

    let packet = |input: Tensor<Packet, 3>, head, row| {
        input.get((head, row, team.member())).unwrap_or_default()
    };
    let load = |j| [packet(k, kv_head, j), packet(v, kv_head, j)];
    let own_keys = slice * slice_keys..mask.seen_by(i);
    let Row { max, mut sum, mut acc } = attend::<T, WIDTH, DECODE_KEYS>(
        packet(q, head as usize, i),
        load,
        own_keys,
        Scale(scale),
        team,
    );

    // The teams merge as keys do, by fading to the greatest maximum: first those of a warp, and then the warps.
    let (scale, mut distance) = (Scale(scale), team.lanes as u32);
    let warp_max = warp::reduce(max, f32::max);
    let fade = scale.weight(max, warp_max);
    sum *= fade;
    unrolled!(c in 0..WIDTH => { acc[c] *= fade });
    while distance < 32 {
        sum += warp::shuffle_xor(sum, distance as usize);
        unrolled!(c in 0..WIDTH => { acc[c] += warp::shuffle_xor(acc[c], distance as usize) });
        distance *= 2;
    }
    accumulators.set(t, acc);
    of_warps.set(t, [warp_max, sum]);
    let (accumulators, of_warps) = sync((accumulators, of_warps));
    if t >= d {
        return;
    }
    let (mut greatest, mut sum, mut acc) = (f32::MIN, 0.0, 0.0);
    unrolled!(warp in 0..THREADS / 32 => { greatest = greatest.max(of_warps[32 * warp][0]) });
    unrolled!(warp in 0..THREADS / 32 => {
        let [max, warp_sum] = of_warps[32 * warp];
        let fade = scale.weight(max, greatest);
        sum = warp_sum.mul_add(fade, sum);
        acc = accumulators[32 * warp + t / WIDTH % 32][t % WIDTH].mul_add(fade, acc);
    });
    if grid_dim().y == 1 {
        return out.store(row * d + t, T::from_f32(acc * share(sum)));
    }
    let place = slice * grid_dim().x + row;
    partial.store(place * d + t, acc);
    if t == 0 {
        totals.store(place, [greatest, sum]);
    }
}
