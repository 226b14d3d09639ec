//! The end of split-KV. Each slice of the keys has left the state of its own online softmax, and those
//! merge as keys do: every state fades to the greatest maximum.

use kit::prelude::*;

use super::row::WIDTH;
use super::scores::{share, Scale};
use crate::sizes::attention::{MAX_D, MAX_SLICES, ROW_WARPS};

/// The slices that a warp asks for before it waits for the first.
const AT_ONCE: usize = 8;

/// A warp takes a row, which is one query of one head. `totals` has each slice's maximum and sum.
#[kernel(
    block = 32 * ROW_WARPS,
    attention_combine_f32(T = f32),
    attention_combine_bf16(T = Bf16),
    attention_combine_f16(T = F16)
)]
pub fn attention_combine<T: Number>(
    #[shape(slices, rows, d)] partial: Tensor<f32, 3>,
    #[shape(slices, rows)] totals: Matrix<[f32; 2]>,
    #[shape(rows, d)]
    #[per_warp(1, MAX_D)]
    #[per_thread(1, WIDTH)]
    mut out: TensorOutput<T, 2>,
    slices: usize,
    rows: usize,
    d: usize,
) {
    #[cfg(feature = "attention-hopper")]
    kit::raw::hopper::dependent_launch::wait_for_prior_grid();
    assert!(slices <= MAX_SLICES, "each slice needs a lane");
    let (row, col) = (out.corner()[0] + warp_id(), lane_id() * WIDTH);
    let [max, sum] = totals.get(lane_id(), row).unwrap_or([f32::MIN, 0.0]);
    let fade = Scale::of(d).weight(max, warp::reduce(max, f32::max));
    let weight = fade * share(warp::sum(sum * fade));

    let mut acc = [0.0_f32; WIDTH];
    for first in (0..slices).step_by(AT_ONCE) {
        let mut loaded = [[0.0; WIDTH]; AT_ONCE];
        unrolled!(n in 0..AT_ONCE => { loaded[n] = partial.load_vector((first + n, row, col)) });
        unrolled!(n in 0..AT_ONCE => {
            let weight = warp::shuffle(weight, first + n);
            for c in 0..WIDTH {
                acc[c] = weight.mul_add(loaded[n][c], acc[c]);
            }
        });
    }
    out.store_vector((row, col), acc.map(T::from_f32));
}
