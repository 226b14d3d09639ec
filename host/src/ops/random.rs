//! Random inputs that depend on the seed alone, not on the number of cores.

use std::f64::consts::TAU;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::values::Place;
pub use super::values::Values;
use crate::array::Array;
use crate::error::Result;
use crate::scalar::{Element, with_type};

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
    const CHUNK: usize = 1 << 16;
    let key = Xoshiro256PlusPlus::seed_from_u64(seed).random::<u64>() ^ (stream << 48);
    let mut array = Array::zeroed(element, shape)?;
    let lone = Xoshiro256PlusPlus::seed_from_u64(!key).random_range(0..array.len().max(1));
    let (cols, is_second) = (shape.last().copied().unwrap_or(1), stream == 1);
    let chunks = array.bytes.as_mut_bytes().par_chunks_mut(element.bytes() * CHUNK);
    chunks.enumerate().for_each(|(number, chunk)| {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(key.wrapping_add(number as u64));
        with_type!(element, T => {
            let slots = bytemuck::cast_slice_mut(chunk).iter_mut().zip(number * CHUNK..);
            let place = |index| Place { index, cols, lone, is_second };
            // The usual kind gets a loop of its own, in which nothing has to be decided.
            if values == Values::Normal {
                for (value, index) in slots {
                    *value = Values::Normal.draw::<T>(place(index), &mut rng);
                }
            } else {
                for (value, index) in slots {
                    *value = values.draw::<T>(place(index), &mut rng);
                }
            }
        });
    });
    Ok(array)
}
