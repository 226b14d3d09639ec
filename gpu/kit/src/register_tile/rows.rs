//! One value for each row of a register tile, as a softmax needs its maximum and its sum.

use super::{for_fragments, RegisterTile, MAX_FRAGMENTS, SIDE};
use crate::panic::fail;
use crate::thread::lane_id;
use crate::warp;

/// An `f32` for each row of a [`RegisterTile`] that has `R`. Each of the four lanes that hold a row has one.
#[derive(Clone, Copy)]
pub struct PerRow<const R: usize> {
    /// For each row of fragments, this lane's two rows.
    values: [[f32; 2]; MAX_FRAGMENTS],
}

impl<const R: usize> PerRow<R> {
    const DOWN: usize = RegisterTile::<f32, R, SIDE>::FRAGMENTS;

    /// The same for every row.
    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self::from_fn(|_| value)
    }

    /// Each lane calls `value` with each of its rows.
    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> f32) -> Self {
        Self::from_places(
            #[inline(always)]
            |n, half| value(lane_id() / 4 + n * SIDE + half * 8),
        )
    }

    /// `f` of each value.
    #[inline(always)]
    #[must_use = "this makes new values"]
    pub fn map(&self, mut f: impl FnMut(f32) -> f32) -> Self {
        Self::from_places(
            #[inline(always)]
            |n, half| f(self.values[n][half]),
        )
    }

    /// `f` of each value, and of the same row's in `other`.
    #[inline(always)]
    #[must_use = "this makes new values"]
    pub fn zip(&self, other: &Self, mut f: impl FnMut(f32, f32) -> f32) -> Self {
        Self::from_places(
            #[inline(always)]
            |n, half| f(self.values[n][half], other.values[n][half]),
        )
    }

    /// Combines what the four lanes of each row have from [`RegisterTile::reduce_in_lanes`].
    #[inline(always)]
    #[must_use = "this makes new values"]
    pub fn reduce_lanes(&self, combine: impl Fn(f32, f32) -> f32) -> Self {
        self.map(
            #[inline(always)]
            |own| {
                let of_two_lanes = combine(own, warp::shuffle_xor(own, 1));
                combine(of_two_lanes, warp::shuffle_xor(of_two_lanes, 2))
            },
        )
    }

    /// Whether `holds` is true of any value. Every lane makes the call, and gets the same answer.
    #[inline(always)]
    pub fn any(&self, mut holds: impl FnMut(f32) -> bool) -> bool {
        let mut own = false;
        for_fragments!(n in Self::DOWN => { own |= holds(self.values[n][0]) | holds(self.values[n][1]) });
        warp::any(own)
    }

    /// That of one row. Every lane makes the call, and each may ask for another row. Panics if there is none.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, row: usize) -> f32 {
        if row >= R {
            fail("index out of bounds: the len is # but the index is #", [R, row, 0, 0]);
        }
        let mut found = 0.0;
        for_fragments!(n in Self::DOWN => {
            let [upper, lower] = warp::shuffle(self.values[n], row % 8 * 4);
            if row / SIDE == n {
                found = if row % SIDE < 8 { upper } else { lower };
            }
        });
        found
    }

    #[inline(always)]
    fn from_places(mut value: impl FnMut(usize, usize) -> f32) -> Self {
        let mut values = [[0.0; 2]; MAX_FRAGMENTS];
        for_fragments!(n in Self::DOWN => { values[n] = [value(n, 0), value(n, 1)] });
        Self { values }
    }
}

impl<const R: usize, const C: usize> RegisterTile<f32, R, C> {
    /// Combines the values of each row, in no set order. `combine` has to be associative and commutative.
    #[inline(always)]
    pub fn reduce_rows(&self, combine: impl Fn(f32, f32) -> f32) -> PerRow<R> {
        self.reduce_in_lanes(&combine).reduce_lanes(&combine)
    }

    /// The first half of that, which takes no shuffle: each lane combines only its own values of a row.
    /// A loop can so leave [`PerRow::reduce_lanes`] until its end.
    #[inline(always)]
    pub fn reduce_in_lanes(&self, combine: impl Fn(f32, f32) -> f32) -> PerRow<R> {
        PerRow::from_places(
            #[inline(always)]
            |down, half| {
                let of_fragment = |across: usize| {
                    let fragment = &self.fragments[down * Self::ACROSS + across];
                    let ([a, b], [c, d]) = (fragment[half], fragment[half + 2]);
                    combine(combine(a, b), combine(c, d))
                };
                let mut own = of_fragment(0);
                for_fragments!(before in Self::ACROSS - 1 => { own = combine(own, of_fragment(before + 1)) });
                own
            },
        )
    }

    /// `f` of each value, and of its row's in `rows`.
    #[inline(always)]
    #[must_use = "this makes a new tile"]
    pub fn zip_rows(&self, rows: &PerRow<R>, mut f: impl FnMut(f32, f32) -> f32) -> Self {
        Self::from_pairs(
            #[inline(always)]
            |n, square| {
                let [first, second] = self.fragments[n][square];
                let of_row = rows.values[n / Self::ACROSS][square % 2];
                [f(first, of_row), f(second, of_row)]
            },
        )
    }
}
