//! The end of split-KV. Each slice of the keys has left the state of its own online softmax, and those
//! merge as keys do: every state fades to the greatest maximum.

use kit::prelude::*;

use super::scores::{share, Scale};
use crate::sizes::attention::MAX_D;

/// The slices that a thread asks for before it waits for the first. Each lane weighs one.
const AT_ONCE: usize = 32;

/// A block takes a row, which is one query of one head, and a thread a column. `totals` has each slice's
/// maximum and sum.
#[kernel(
    block = MAX_D,
    attention_combine_f32(T = f32),
    attention_combine_bf16(T = Bf16),
    attention_combine_f16(T = F16)
)]
pub fn attention_combine<T: Number>(
    #[shape(slices as usize, rows as usize * d as usize)] partial: Matrix<f32>,
    #[shape(slices as usize, rows as usize)] totals: Matrix<[f32; 2]>,
    #[shape(rows as usize * d as usize)]
    #[tile(d as usize)]
    mut out: Output<T>,
    slices: u16,
    rows: u32,
    d: u8,
    scale: f32,
) {
    #[cfg(feature = "attention-hopper")]
    kit::raw::hopper::dependent_launch::wait_for_prior_grid();
    let (row, scale) = (block_idx().x, Scale(scale));
    // A thread with no column still weighs a slice for its warp, and repeats the last column's work.
    let place = row * d as usize + thread_idx().x.min(d as usize - 1);
    let (mut max, mut sum, mut acc) = (f32::MIN, 0.0, 0.0);
    for first in (0..slices as usize).step_by(AT_ONCE) {
        let [own_max, own_sum] = totals.get(first + lane_id(), row).unwrap_or([f32::MIN, 0.0]);
        let mut loaded = [0.0; AT_ONCE];
        unrolled!(n in 0..AT_ONCE => { loaded[n] = partial.get(first + n, place).unwrap_or(0.0) });

        let new_max = warp::reduce(own_max, f32::max).max(max);
        let (fade, weight) = (scale.weight(max, new_max), scale.weight(own_max, new_max));
        (max, sum, acc) = (new_max, sum * fade + warp::sum(own_sum * weight), acc * fade);
        unrolled!(n in 0..AT_ONCE => { acc = warp::shuffle(weight, n).mul_add(loaded[n], acc) });
    }
    out.fill(|_| T::from_f32(acc * share(sum)));
}
