//! The shapes on which `bench` tries `matmul` in every type.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::ops::operation::ShapeSet;

const LONGEST_SIDE: f64 = 16_384.0;
const DRAWN_IN_EACH_SET: usize = 24;

/// The weights of Llama 2 with 7B parameters: attention, the two widths of its MLP, and the output.
const LAYERS: [[usize; 2]; 4] = [[4096, 4096], [4096, 11_008], [11_008, 4096], [4096, 32_000]];
const TOKENS: [usize; 4] = [1, 16, 256, 4096];

/// Too small, too thin or too odd for large tiles.
#[rustfmt::skip]
const AWKWARD: [[usize; 3]; 12] = [
    [384; 3], [640; 3], [896; 3], [1025; 3], [1536; 3], [3000; 3], [1, 4096, 4096], [4096, 4096, 1],
    [64, 4096, 14_336], [256, 14_336, 4096], [777, 1555, 333], [32_768, 128, 128],
];

pub fn all(seed: u64) -> Vec<ShapeSet> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    // Log-uniform: a side is as likely to lie from 64 to 128 as from 4,096 to 8,192.
    let mut drawn = |unit: usize| -> Vec<Vec<usize>> {
        let most = LONGEST_SIDE / unit as f64;
        let mut side = || most.powf(rng.random()).round() as usize * unit;
        (0..DRAWN_IN_EACH_SET).map(|_| vec![side(), side(), side()]).collect()
    };
    let layers = TOKENS.iter().flat_map(|&tokens| LAYERS.map(|[from, to]| vec![tokens, from, to]));
    let sets = [
        ("drawn", drawn(1)),
        ("drawn-64", drawn(64)),
        ("layers", layers.collect()),
        ("awkward", AWKWARD.map(Vec::from).into()),
    ];
    sets.map(|(name, shapes)| ShapeSet { name, is_causal: false, shapes }).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawn_sides_are_log_uniform_and_follow_the_seed() {
        for (set, unit, middle) in [(0, 1, 128), (1, 64, 1024)] {
            let of_seed = |seed| all(seed).swap_remove(set).shapes.concat();
            assert_eq!(of_seed(5), of_seed(5));
            assert_ne!(of_seed(5), of_seed(6));
            let mut sides: Vec<usize> = (0..100).flat_map(of_seed).collect();
            sides.sort_unstable();
            assert!(sides.iter().all(|side| side % unit == 0));
            assert_eq!(sides[0], unit);
            assert!((16_000..=16_384).contains(&sides[sides.len() - 1]));
            assert!(sides[sides.len() / 2].abs_diff(middle) < middle / 5);
        }
    }
}
