//! A small matrix that lies in the registers of a warp, as the tensor cores want it.
//!
//! It is made of *fragments* of 16 × 16, each of four squares of 8 × 8. Of every square, a lane holds
//! two neighbours:
//!
//! ```text
//! row 0     0  0  1  1  2  2  3  3
//! row 1     4  4  5  5  6  6  7  7      the lane that holds each element of a square
//!   :
//! row 7    28 28 29 29 30 30 31 31
//! ```
//!
//! So a map is each lane's own work, and a row's values lie in four neighbouring lanes.

mod mma;
mod rows;
mod store;
mod wgmma;

use bytemuck::{cast, Zeroable};

pub use mma::{Factor, Factors, Transposed};
pub use rows::PerRow;
pub use wgmma::{LeftFactor, SharedFactor, WgmmaFactors};

use crate::panic::{fail, outside};
use crate::raw::Number;
use crate::thread::{block_threads, lane_id, WARP};

/// Of a fragment.
pub(crate) const SIDE: usize = 16;
/// More would not fit in a thread's registers.
const MAX_FRAGMENTS: usize = 32;

/// `for n in 0..count`, written out, since registers can be indexed only by constants.
macro_rules! for_fragments {
    ($n:ident in $count:expr => $body:block) => {
        $crate::unrolled!(
            @each $n, $count, $body,
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
        );
    };
}
pub(crate) use for_fragments;

/// A lane's pair from each square. They count down, and then across.
type Fragment<T> = [<T as Number>::Pair; 4];

/// `R` × `C` values of `f32`, `Bf16` or `F16`, spread over the lanes of a warp. Both sides are multiples
/// of 16, and there are at most 8,192 values. It needs sm_80.
///
/// Every lane of the warp makes each call. Products and arithmetic are in `f32`, and factors have 16 bits.
/// This is a step of attention, for 16 queries:
///
/// ```
/// # use kit::prelude::*;
/// fn attend(
///     q: &RegisterTile<Bf16, 16, 64>,
///     k: &SwizzledTile<Bf16, 32, 64, Reading>,
///     v: &SwizzledTile<Bf16, 32, 64, Reading>,
/// ) -> RegisterTile<f32, 16, 64> {
///     let mut scores = RegisterTile::<f32, 16, 32>::zeros();
///     scores.mma(q, k.transposed());
///     let weights = scores.zip_rows(&scores.reduce_rows(f32::max), |score, max| (score - max).exp());
///     let mut out = RegisterTile::zeros();
///     out.mma(&weights.convert::<Bf16>(), v);
///     out.zip_rows(&weights.reduce_rows(|a, b| a + b), |value, sum| value / sum)
/// }
/// ```
#[derive(Clone, Copy)]
pub struct RegisterTile<T: Number, const R: usize, const C: usize> {
    /// Row by row. A length cannot be worked out from `R` and `C`, so there is room for the most, and
    /// only those in use take registers.
    fragments: [Fragment<T>; MAX_FRAGMENTS],
}

impl<T: Number, const R: usize, const C: usize> RegisterTile<T, R, C> {
    const ACROSS: usize = C / SIDE;
    pub(crate) const FRAGMENTS: usize = {
        assert!(
            R > 0 && R % SIDE == 0 && C > 0 && C % SIDE == 0,
            "a `RegisterTile` has sides that are multiples of 16"
        );
        assert!(R * C <= MAX_FRAGMENTS * SIDE * SIDE, "a `RegisterTile` has at most 8,192 values");
        R / SIDE * Self::ACROSS
    };

    /// Panics unless the block is made of whole warps, as does any other way to make one.
    #[inline(always)]
    #[track_caller]
    pub fn zeros() -> Self {
        if block_threads() % WARP != 0 {
            fail(
                "a `RegisterTile` needs whole warps, and the block has # threads",
                [block_threads(), 0, 0, 0],
            );
        }
        let _ = Self::FRAGMENTS;
        Self { fragments: [[T::Pair::zeroed(); 4]; MAX_FRAGMENTS] }
    }

    /// Each lane calls `value` with the row and column of each of its elements.
    #[inline(always)]
    #[track_caller]
    pub fn from_fn(mut value: impl FnMut(usize, usize) -> T) -> Self {
        Self::from_pairs(
            #[inline(always)]
            |n, square| {
                let [i, j] = Self::place(n, square);
                cast([value(i, j), value(i, j + 1)])
            },
        )
    }

    /// Each value rounded to the nearest `U`.
    #[inline(always)]
    pub fn convert<U: Number>(&self) -> RegisterTile<U, R, C> {
        RegisterTile::from_pairs(
            #[inline(always)]
            |n, square| U::pack(T::unpack(self.fragments[n][square])),
        )
    }

    /// This lane's pair from each square of the i-th fragment down and the j-th across. The squares
    /// count down, and then across. Panics if there is no such fragment.
    #[inline(always)]
    #[track_caller]
    pub fn fragment(&self, i: usize, j: usize) -> [T::Pair; 4] {
        if i >= R / SIDE || j >= Self::ACROSS {
            outside([i, j, R / SIDE, Self::ACROSS]);
        }
        self.fragments[i * Self::ACROSS + j]
    }

    /// The row and the column of a fragment's first element.
    #[inline(always)]
    fn corner(n: usize) -> [usize; 2] {
        [n / Self::ACROSS * SIDE, n % Self::ACROSS * SIDE]
    }

    /// Those of this lane's pair in one of its squares.
    #[inline(always)]
    fn place(n: usize, square: usize) -> [usize; 2] {
        let [top, left] = Self::corner(n);
        [lane_id() / 4 + top + square % 2 * 8, lane_id() % 4 * 2 + left + square / 2 * 8]
    }

    #[inline(always)]
    #[track_caller]
    fn from_pairs(mut pair: impl FnMut(usize, usize) -> T::Pair) -> Self {
        let mut tile = Self::zeros();
        for_fragments!(n in Self::FRAGMENTS => {
            tile.fragments[n] = [pair(n, 0), pair(n, 1), pair(n, 2), pair(n, 3)];
        });
        tile
    }
}

impl<const R: usize, const C: usize> RegisterTile<f32, R, C> {
    /// `f` of each value.
    #[inline(always)]
    #[must_use = "this makes a new tile"]
    pub fn map(&self, mut f: impl FnMut(f32) -> f32) -> Self {
        self.map_indexed(
            #[inline(always)]
            |_, _, value| f(value),
        )
    }

    /// `f` of each row, column and value, as for a mask or a bias.
    #[inline(always)]
    #[must_use = "this makes a new tile"]
    pub fn map_indexed(&self, mut f: impl FnMut(usize, usize, f32) -> f32) -> Self {
        Self::from_pairs(
            #[inline(always)]
            |n, square| {
                let ([i, j], [first, second]) = (Self::place(n, square), self.fragments[n][square]);
                [f(i, j, first), f(i, j + 1, second)]
            },
        )
    }

    /// `f` of each value, and of the one in the same place of `other`.
    #[inline(always)]
    #[must_use = "this makes a new tile"]
    pub fn zip(&self, other: &Self, mut f: impl FnMut(f32, f32) -> f32) -> Self {
        Self::from_pairs(
            #[inline(always)]
            |n, square| {
                let (ours, theirs) = (self.fragments[n][square], other.fragments[n][square]);
                [f(ours[0], theirs[0]), f(ours[1], theirs[1])]
            },
        )
    }
}
