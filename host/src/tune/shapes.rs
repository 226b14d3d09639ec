//! The GEMMs that the cost model is fitted on.

use rand::{Rng, RngExt};

/// 1 GiB of f32.
pub const MAX_ELEMENTS: usize = 1 << 28;
/// About a millisecond on tensor cores. Larger GEMMs all choose alike.
const MAX_MULTIPLY_ADDS: usize = 1 << 38;

/// M, K and N, of one of several kinds that programs ask for.
pub fn draw(rng: &mut impl Rng) -> [usize; 3] {
    loop {
        let shape @ [m, k, n] = match rng.random_range(0..25) {
            0..6 => [(); 3].map(|()| log_uniform(rng, 1, 20_000, 1)),
            6..14 => [(); 3].map(|()| log_uniform(rng, 64, 20_000, 64)),
            14..16 => [(); 3].map(|()| log_uniform(rng, 8, 65_536, 8)),
            // A layer of a network, for some number of tokens.
            16..19 => {
                let [from, to] = [(); 2].map(|()| log_uniform(rng, 768, 50_000, 128));
                [1 << rng.random_range(0..14), from, to]
            }
            // One short side, so that memory is the limit and the kernels lie close together.
            19..24 => {
                let unit = [1, 8, 128][rng.random_range(0..3)];
                let mut shape = [(); 3].map(|()| log_uniform(rng, 1000, 40_000, unit));
                shape[rng.random_range(0..3)] = log_uniform(rng, 1, 128, 1);
                shape
            }
            _ => {
                let unit = [1, 8, 128][rng.random_range(0..3)];
                [log_uniform(rng, 128, 8192, unit); 3]
            }
        };
        if (m * k).max(k * n).max(m * n) <= MAX_ELEMENTS && m * k * n <= MAX_MULTIPLY_ADDS {
            return shape;
        }
    }
}

/// A multiple of `unit` that is as likely to lie in one octave as in another.
fn log_uniform(rng: &mut impl Rng, least: usize, most: usize, unit: usize) -> usize {
    let value = least as f64 * (most as f64 / least as f64).powf(rng.random());
    (value / unit as f64).round() as usize * unit
}
