//! The online softmax of a warp's queries, with as little work for each score as it can have.
//!
//! Weights need not be taken against the greatest score. Any *reference* near it gives the same result,
//! since it cancels in the division by their sum. So the reference is raised only when a score is far above
//! it. After the first step that is rare, and the other steps find no maximum and fade no accumulator.

use kit::math::fast;
use kit::prelude::*;

use super::scores::{Scale, WARP_ROWS};

/// A weight may be 2 to this power, which f16 has room for.
const SLACK: f32 = 8.0;
/// Up to here, rounding the scaled reference moves a weight by under 2⁻¹⁴.
const LARGE: f32 = 1024.0;

type Rows<const C: usize> = RegisterTile<f32, WARP_ROWS, C>;

pub struct Softmax {
    reference: PerRow<WARP_ROWS>,
    /// Each lane's share.
    sum: PerRow<WARP_ROWS>,
    scale: Scale,
}

impl Softmax {
    #[inline(always)]
    pub fn new(scale: Scale) -> Self {
        Self { reference: PerRow::splat(f32::MIN), sum: PerRow::splat(0.0), scale }
    }

    /// The weights of a step's scores. If the reference has to rise for them, `acc` fades.
    #[inline(always)]
    pub fn weigh<T: Half, const KEYS: usize, const D: usize>(
        &mut self,
        mut scores: Rows<KEYS>,
        acc: &mut Rows<D>,
    ) -> RegisterTile<T, WARP_ROWS, KEYS> {
        let scale = self.scale;
        // One instruction scales a score and takes the reference off, by adding this.
        let mut offset = self.reference.map(|reference| -reference * scale.0);
        // A bound on this lane's scores. Where it is too coarse, or the offset is large, the step only takes longer.
        let ceiling = scores.reduce_in_lanes(greater_bits).map(|it| greater_bits(it, 0.0));
        let highest = ceiling.zip(&offset, |ceiling, offset| ceiling.mul_add(scale.0, offset));
        let overshoot =
            highest.zip(&offset, |highest, offset| (highest - SLACK).max(-offset - LARGE));
        if overshoot.any(|overshoot| overshoot > 0.0) {
            let raised = self.reference.zip(&scores.reduce_rows(f32::max), f32::max);
            let fade = self.reference.zip(&raised, |old, new| scale.weight(old, new));
            *acc = acc.zip_rows(&fade, |acc, fade| acc * fade);
            (self.reference, self.sum) = (raised, self.sum.zip(&fade, |sum, fade| sum * fade));
            offset = raised.map(|reference| -reference * scale.0);
            // A large one is taken off first, or its rounding alone could make a weight overflow.
            if offset.any(|offset| offset.abs() > LARGE) {
                scores = scores.zip_rows(&raised, |score, reference| score - reference);
                offset = PerRow::splat(0.0);
            }
        }
        let weights =
            scores.zip_rows(&offset, |score, offset| fast::exp2(score.mul_add(scale.0, offset)));
        let rounded = weights.convert();
        self.sum = self.sum.zip(&weights.reduce_in_lanes(|a, b| a + b), |a, b| a + b);
        rounded
    }

    /// Each query's reference, and the sum of its weights against that.
    #[inline(always)]
    pub fn totals(&self) -> (PerRow<WARP_ROWS>, PerRow<WARP_ROWS>) {
        (self.reference, self.sum.reduce_lanes(|a, b| a + b))
    }
}

/// The greater, unless both are negative. Hopper compares three integers in one instruction, but only two floats.
#[inline(always)]
fn greater_bits(a: f32, b: f32) -> f32 {
    f32::from_bits((a.to_bits() as i32).max(b.to_bits() as i32) as u32)
}
