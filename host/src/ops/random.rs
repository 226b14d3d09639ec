//! Random inputs that depend on the seed alone, not on the number of cores.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::array::Array;
use crate::error::Result;
use crate::launch::Element;
use crate::scalar::{Number, Stored};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Values {
    // Mean 0 and deviation 1; for i32, its whole range
    Normal,
    // From 0 up to 1; for i32, from 0 up to 1,000
    Uniform,
    // Whole numbers from -8 to 8 without 0, whose sums are exact
    Whole,
}

impl Values {
    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Uniform => "uniform",
            Self::Whole => "whole",
        }
    }

    fn draw<T: Stored>(self, rng: &mut Xoshiro256PlusPlus) -> T {
        let value = match (self, T::ELEMENT) {
            // Zero is left out because it would hide a dropped product.
            (Self::Whole, _) => {
                rng.random_range(1..=8) as f64 * if rng.random() { 1.0 } else { -1.0 }
            }
            (Self::Normal, Element::I32) => rng.random::<i32>().into(),
            (Self::Uniform, Element::I32) => rng.random_range(0..1000).into(),
            (Self::Normal, _) => rng.sample(StandardNormal),
            // Cut down to bf16, because rounding could reach 1.
            (Self::Uniform, Element::Bf16) => {
                f32::from_bits(rng.random::<f32>().to_bits() & 0xffff_0000).into()
            }
            (Self::Uniform, _) => rng.random::<f32>().into(),
        };
        T::from_number(Number::Real(value)).expect("drawn within the type's range")
    }
}

/// `stream` tells apart the arrays that come from one seed.
pub fn array(
    element: Element,
    shape: &[usize],
    values: Values,
    seed: u64,
    stream: u64,
) -> Result<Array> {
    fn fill<T: Stored>(places: &mut [T], values: Values, key: u64) {
        places.par_chunks_mut(1 << 16).enumerate().for_each(|(number, chunk)| {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(key.wrapping_add(number as u64));
            chunk.fill_with(|| values.draw(&mut rng));
        });
    }
    let key = Xoshiro256PlusPlus::seed_from_u64(seed).random::<u64>() ^ (stream << 48);
    let mut array = Array::zeroed(element, shape)?;
    match element {
        Element::I32 => fill::<i32>(array.values_mut(), values, key),
        Element::Bf16 => fill::<half::bf16>(array.values_mut(), values, key),
        _ => fill::<f32>(array.values_mut(), values, key),
    }
    Ok(array)
}
