//! One query's attention by one warp, in f32 on the CUDA cores.

use core::ops::Range;

use kit::prelude::*;

use super::scores::Scale;
use crate::sizes::attention::MAX_D;

/// The neighbouring columns that a lane has.
pub const WIDTH: usize = MAX_D / 32;

/// The state of an online softmax. The result is `acc / sum`.
pub struct Row {
    /// The greatest product q · k.
    pub max: f32,
    pub sum: f32,
    pub acc: [f32; WIDTH],
}

/// The warp asks for `AT_ONCE` keys and values before it waits for the first.
#[inline(always)]
pub fn attend<T: Number, const AT_ONCE: usize>(
    query: Tensor<T, 1>,
    [k, v]: [Tensor<T, 2>; 2],
    keys: Range<usize>,
) -> Row {
    let (col, scale) = (lane_id() * WIDTH, Scale::of(query.len()));
    let query: [T; WIDTH] = query.load_vector(col);
    let mut row = Row { max: f32::MIN, sum: 0.0, acc: [0.0; WIDTH] };
    for first in keys.clone().step_by(AT_ONCE) {
        let mut loaded = [[[T::zeroed(); WIDTH]; 2]; AT_ONCE];
        unrolled!(n in 0..AT_ONCE => {
            // The last key stands in for any past it, whose values might be NaN.
            let place = ((first + n).min(keys.end - 1), col);
            loaded[n] = [k.load_vector(place), v.load_vector(place)];
        });
        let (mut products, mut max) = ([0.0; AT_ONCE], row.max);
        unrolled!(n in 0..AT_ONCE => {
            let add = |own, c: usize| query[c].to_f32().mul_add(loaded[n][0][c].to_f32(), own);
            let product = warp::sum((0..WIDTH).fold(0.0, add));
            products[n] = if first + n < keys.end { product } else { f32::NEG_INFINITY };
            max = max.max(products[n]);
        });
        let fade = scale.weight(row.max, max);
        row = Row { max, sum: row.sum * fade, acc: row.acc.map(|acc| acc * fade) };
        unrolled!(n in 0..AT_ONCE => {
            let weight = scale.weight(products[n], max);
            row.sum += weight;
            for c in 0..WIDTH {
                row.acc[c] = weight.mul_add(loaded[n][1][c].to_f32(), row.acc[c]);
            }
        });
    }
    row
}
