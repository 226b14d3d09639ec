//! The shapes on which `bench` tries `attention` in every type.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};

use crate::ops::operation::ShapeSet;

/// Each is timed with a causal mask and without.
pub const USUAL: [[usize; 6]; 3] =
    [[4, 16, 16, 4096, 4096, 128], [8, 12, 12, 1024, 1024, 64], [2, 32, 32, 8192, 8192, 64]];

const DRAWN: usize = 24;
pub const MAX_SIDE: usize = 16_384;
/// In one input of a drawn shape.
pub const MAX_VALUES: usize = MAX_SIDE * 32 * 128;
const LENGTHS: [usize; 2] = [128, MAX_SIDE];
const MOST_IN_A_BATCH: usize = 16;
/// Those of Q, and of K and V.
const HEADS: [[usize; 2]; 6] = [[4, 4], [8, 8], [12, 12], [16, 16], [16, 2], [32, 8]];
const HEAD_SIZES: [usize; 9] = [32, 64, 64, 64, 80, 96, 128, 128, 128];

pub fn all(seed: u64) -> Vec<ShapeSet> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let drawn: Vec<_> = (0..DRAWN).map(|number| draw(number, &mut rng)).collect();
    let sets = [false, true].map(|is_causal| {
        let drawn = drawn.iter().filter(|it| it.1 == is_causal).map(|it| it.0.clone());
        [
            ShapeSet { name: "attention-usual", is_causal, shapes: USUAL.map(Vec::from).into() },
            ShapeSet { name: "attention-drawn", is_causal, shapes: drawn.collect() },
        ]
    });
    sets.into_iter().flatten().collect()
}

/// A shape, and whether it is causal. Half of the lengths are multiples of 64, and a quarter of each half
/// has a single query.
pub fn draw(number: usize, rng: &mut impl Rng) -> (Vec<usize>, bool) {
    let mut log_uniform = |[least, most]: [usize; 2]| {
        (least as f64 * (most as f64 / least as f64).powf(rng.random())).round() as usize
    };
    let keys = match (log_uniform(LENGTHS), number % 2) {
        (length, 0) => (length + 32) / 64 * 64,
        (length, _) if length.is_multiple_of(64) => (length - 1).max(LENGTHS[0] + 1),
        (length, _) => length,
    };
    // A batch has no more tokens than the longest sequence.
    let batch = log_uniform([1, MOST_IN_A_BATCH]).min(LENGTHS[1] / keys);
    let [heads, kv_heads] = *HEADS.choose(rng).expect("there are some");
    let d = *HEAD_SIZES.choose(rng).expect("there are some");
    let queries = if number % 8 < 2 { 1 } else { keys };
    (vec![batch, heads, kv_heads, queries, keys, d], queries > 1 && rng.random())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_drawn_lengths_are_ragged_and_a_quarter_have_one_query() {
        let drawn = |seed| -> Vec<_> {
            let sets = all(seed).into_iter().filter(|set| set.name == "attention-drawn");
            sets.flat_map(|set| set.shapes).collect()
        };
        assert!(drawn(1) == drawn(1) && drawn(1) != drawn(2));
        for shapes in (0..200).map(drawn) {
            let count =
                |holds: fn(&Vec<usize>) -> bool| shapes.iter().filter(|it| holds(it)).count();
            assert_eq!(count(|shape| (128..=16_384).contains(&shape[4]) && shape[0] > 0), 24);
            assert_eq!([count(|shape| shape[4] % 64 != 0), count(|shape| shape[3] == 1)], [12, 6]);
        }
    }
}
