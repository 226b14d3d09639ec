//! Random inputs that depend on the seed alone, not on the number of cores.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::array::Array;
use crate::error::Result;
use crate::scalar::Element;
use crate::scalar::{Number, Stored, with_type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Values {
    // Mean 0 and deviation 1; for an integer, its whole range
    Normal,
    // From 0 up to 1; for an integer, up to 1,000, or to 100 if it has one byte
    Uniform,
    // Whole numbers from -8 to 8 without 0, whose sums are exact; only positive ones for an unsigned type
    Whole,
    // The same, but half of them are 0
    Sparse,
    // Normal ones times 2⁴⁸, or 2⁶ for f16
    Large,
    // Normal ones, but one in eight is NaN or infinite
    Special,
}

impl Values {
    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Uniform => "uniform",
            Self::Whole => "whole",
            Self::Sparse => "sparse",
            Self::Large => "large",
            Self::Special => "special",
        }
    }

    fn draw<T: Stored>(self, rng: &mut Xoshiro256PlusPlus) -> T {
        use Element::*;
        let value = match (self, T::ELEMENT) {
            (Self::Sparse, _) if rng.random() => 0.0,
            (Self::Sparse, _) => return Self::Whole.draw(rng),
            (Self::Large, F16) => rng.sample::<f64, _>(StandardNormal) * 2f64.powi(6),
            (Self::Large, Bf16 | F32 | F64) => rng.sample::<f64, _>(StandardNormal) * 2f64.powi(48),
            (Self::Special, F16 | Bf16 | F32 | F64) if rng.random_ratio(1, 8) => {
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.random_range(0..3)]
            }
            (Self::Large | Self::Special, _) => return Self::Normal.draw(rng),
            // Zero is left out because it would hide a dropped product.
            (Self::Whole, U8 | U16 | U32 | U64) => rng.random_range(1..=8).into(),
            (Self::Whole, I8 | I16 | I32 | I64 | F16 | Bf16 | F32 | F64) => {
                rng.random_range(1..=8) as f64 * if rng.random() { 1.0 } else { -1.0 }
            }
            (Self::Normal, F16 | Bf16 | F32 | F64) => rng.sample(StandardNormal),
            (Self::Normal, U8 | I8 | U16 | I16 | U32 | I32 | U64 | I64) => {
                let bits = rng.random::<u64>().to_le_bytes();
                return bytemuck::pod_read_unaligned(&bits[8 - size_of::<T>()..]);
            }
            (Self::Uniform, U8 | I8) => rng.random_range(0..100).into(),
            (Self::Uniform, U16 | I16 | U32 | I32 | U64 | I64) => rng.random_range(0..1000).into(),
            // Cut down to the type's bits, because rounding could reach 1.
            (Self::Uniform, Bf16) => {
                f32::from_bits(rng.random::<f32>().to_bits() & 0xffff_0000).into()
            }
            (Self::Uniform, F16) => {
                f32::from_bits(rng.random::<f32>().to_bits() & 0xffff_e000).into()
            }
            (Self::Uniform, F32) => rng.random::<f32>().into(),
            (Self::Uniform, F64) => rng.random(),
        };
        T::from_number(Number::Real(value)).expect("drawn within the type's range")
    }
}

/// Inputs that are not random. Most are matrices of f32 whose values lie much further apart.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Each row is the softmax of logits with a deviation of 4.
    Softmax,
    /// The real part of a discrete Fourier transform, where a right angle's cosine is about 1e-16.
    Cosines,
    /// A Gaussian kernel between points on a line, which fades to subnormal numbers and to zero.
    Gaussian,
    OneNan,
    /// Every value is the same, in an array of any type and shape.
    Equal,
}

impl Pattern {
    pub fn name(self) -> &'static str {
        match self {
            Self::Softmax => "softmax",
            Self::Cosines => "cosines",
            Self::Gaussian => "gaussian",
            Self::OneNan => "one NaN",
            Self::Equal => "all equal",
        }
    }

    /// Takes a matrix of normal values that is not empty.
    pub fn impose_on(self, matrix: &mut Array) {
        if let Self::Equal = self {
            return matrix.bytes.as_mut_bytes().fill(0x3f);
        }
        let cols = matrix.shape[1];
        matrix.values_mut::<f32>().par_chunks_mut(cols).enumerate().for_each(|(i, row)| {
            let weight = |logit: f32| f64::from(4.0 * logit).exp();
            let total: f64 = row.iter().copied().map(weight).sum();
            for (j, value) in row.iter_mut().enumerate() {
                *value = match self {
                    Self::Softmax => weight(*value) / total,
                    Self::Cosines => (TAU * (i * j) as f64 / cols as f64).cos(),
                    Self::Gaussian => (-(24.0 * i.abs_diff(j) as f64 / cols as f64).powi(2)).exp(),
                    Self::OneNan if i + j == 0 => f64::NAN,
                    Self::OneNan | Self::Equal => (*value).into(),
                } as f32;
            }
        });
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
    let key = Xoshiro256PlusPlus::seed_from_u64(seed).random::<u64>() ^ (stream << 48);
    let mut array = Array::zeroed(element, shape)?;
    let chunks = array.bytes.as_mut_bytes().par_chunks_mut(element.bytes() << 16);
    chunks.enumerate().for_each(|(number, chunk)| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(key.wrapping_add(number as u64));
        with_type!(element, T => bytemuck::cast_slice_mut(chunk).fill_with(|| values.draw::<T>(&mut rng)));
    });
    Ok(array)
}
