//! Which scores count, and what weight each gets.

use core::f32::consts::LOG2_E;

use kit::math::fast;
use kit::prelude::*;

/// The queries of a warp, on the tensor cores.
pub const WARP_ROWS: usize = 16;

/// Query i sees key j if j ≤ i + `diagonal`, and j < `end`.
#[derive(Clone, Copy)]
pub struct Mask {
    pub diagonal: isize,
    pub end: usize,
}

impl Mask {
    /// How many keys a query sees.
    #[inline(always)]
    pub fn seen_by(self, i: usize) -> usize {
        (i as isize + self.diagonal + 1).clamp(0, self.end as isize) as usize
    }

    /// Sets to -∞ the scores that do not count, in a tile with this first query and key.
    #[inline(always)]
    pub fn apply<const C: usize>(
        self,
        scores: RegisterTile<f32, WARP_ROWS, C>,
        (top, left): (usize, usize),
    ) -> RegisterTile<f32, WARP_ROWS, C> {
        // TMA counts keys in 32 bits, and so does this, to save registers and comparisons.
        let seen = |i| self.seen_by(top + i) as i32 - left as i32;
        if seen(0) >= C as i32 {
            return scores;
        }
        // This is j < seen. Only two bits of j depend on the lane, and with those moved to the right the
        // left is a constant, which needs no register.
        let counts = |i, j: usize| ((j & !0b110) as i32) < seen(i) - (j & 0b110) as i32;
        scores.map_indexed(|i, j, s| if counts(i, j) { s } else { f32::NEG_INFINITY })
    }
}

/// What a product q · k is multiplied by, to be an exponent of 2.
#[derive(Clone, Copy)]
pub struct Scale(pub f32);

impl Scale {
    #[inline(always)]
    pub fn of(d: usize) -> Self {
        Self(LOG2_E / (d as f32).sqrt())
    }

    /// Of a product, where one of `max` has the weight 1.
    #[inline(always)]
    pub fn weight(self, product: f32, max: f32) -> f32 {
        fast::exp2((product - max) * self.0)
    }
}

/// What turns a query's accumulators into its result. With no key they stay zeros.
#[inline(always)]
pub fn share(sum: f32) -> f32 {
    if sum == 0.0 {
        0.0
    } else {
        fast::recip(sum)
    }
}
