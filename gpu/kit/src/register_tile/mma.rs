//! Products by one warp, whose lanes hand the tensor cores both factors in registers.

use super::{for_fragments, RegisterTile, MAX_FRAGMENTS, SIDE};
use crate::raw::ampere::mma;
use crate::raw::Half;
use crate::thread::lane_id;
use crate::warp;

/// `R` × `C` values that a warp can multiply: `&RegisterTile`, `&SwizzledTile`, a `part` of that, or
/// the `transposed` of any of them.
pub trait Factor<T: Half, const R: usize, const C: usize>: Copy {
    /// This lane's registers of the fragment with this corner.
    ///
    /// # Safety
    /// The whole warp calls this together, with the corner of a fragment.
    unsafe fn as_left(self, corner: [usize; 2]) -> [u32; 4];

    /// The same with each square transposed, which is how `mma` takes its right factor.
    ///
    /// # Safety
    /// As for [`Self::as_left`].
    unsafe fn as_right(self, corner: [usize; 2]) -> [u32; 4];
}

/// A factor or a source, whose rows and columns have changed places.
#[derive(Clone, Copy)]
pub struct Transposed<Inner>(pub(crate) Inner);

impl<T: Half, Inner: Factor<T, C, R>, const R: usize, const C: usize> Factor<T, R, C>
    for Transposed<Inner>
{
    #[inline(always)]
    unsafe fn as_left(self, [i, j]: [usize; 2]) -> [u32; 4] {
        let [a, b, c, d] = self.0.as_right([j, i]);
        [a, c, b, d]
    }

    #[inline(always)]
    unsafe fn as_right(self, [i, j]: [usize; 2]) -> [u32; 4] {
        let [a, b, c, d] = self.0.as_left([j, i]);
        [a, c, b, d]
    }
}

impl<T: Half, const R: usize, const C: usize> Factor<T, R, C> for &RegisterTile<T, R, C> {
    #[inline(always)]
    unsafe fn as_left(self, [i, j]: [usize; 2]) -> [u32; 4] {
        self.fragments[i / SIDE * (C / SIDE) + j / SIDE]
    }

    #[inline(always)]
    unsafe fn as_right(self, corner: [usize; 2]) -> [u32; 4] {
        let [a, b, c, d] = self.as_left(corner);
        [transpose(a), transpose(b), transpose(c), transpose(d)]
    }
}

/// Of a square. A lane's two values come from two neighbouring rows.
#[inline(always)]
fn transpose(pair: u32) -> u32 {
    let (row, col) = (lane_id() % 4 * 2, lane_id() / 4);
    let from = |row: usize| warp::shuffle(pair, row * 4 + col / 2) >> (col % 2 * 16);
    from(row) & 0xffff | from(row + 1) << 16
}

impl<T: Half, const R: usize, const C: usize> RegisterTile<T, R, C> {
    /// A copy of a factor, for one that is used many times.
    #[inline(always)]
    #[track_caller]
    pub fn load(factor: impl Factor<T, R, C>) -> Self {
        let mut tile = Self::zeros();
        // SAFETY: the kit assumes that every lane makes this call.
        for_fragments!(n in Self::FRAGMENTS => { tile.fragments[n] = unsafe { factor.as_left(Self::corner(n)) } });
        tile
    }

    /// As a [`Factor`], its transpose. On the right of a product that costs nothing, and there the tile
    /// itself costs shuffles.
    #[inline(always)]
    pub fn transposed(&self) -> Transposed<&Self> {
        Transposed(self)
    }
}

impl<const R: usize, const C: usize> RegisterTile<f32, R, C> {
    /// Adds `a` × `b`, which are [`Factor`]s of `R` × `K` and `K` × `C`.
    #[inline(always)]
    pub fn mma<T: Half, A, B, const K: usize>(&mut self, a: A, b: B)
    where
        (A, B): Factors<T, R, K, C>,
    {
        (a, b).add_to(self);
    }

    /// Of a column of A's fragments and a row of B's.
    #[inline(always)]
    unsafe fn add_outer_product<T: Half, const K: usize>(
        &mut self,
        a: impl Factor<T, R, K>,
        b: impl Factor<T, K, C>,
        kk: usize,
    ) {
        let (mut column, mut row) = ([[0; 4]; MAX_FRAGMENTS], [[0; 4]; MAX_FRAGMENTS]);
        for_fragments!(i in R / SIDE => { column[i] = a.as_left([i * SIDE, kk]) });
        for_fragments!(j in C / SIDE => { row[j] = b.as_right([kk, j * SIDE]) });
        for_fragments!(n in Self::FRAGMENTS => {
            mma::multiply_add::<T>(&mut self.fragments[n], column[n / Self::ACROSS], row[n % Self::ACROSS]);
        });
    }
}

/// Two [`Factor`]s that fit. A mistake in either is so told once, with both in view.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "a tile of {R} × {C} cannot take the product of `{Self}`",
        label = "give {R} × K and K × {C}, both `Bf16` or both `F16`, and a shared tile after `sync`; see `part`, `transposed` and `convert`"
    )
)]
pub trait Factors<T: Half, const R: usize, const K: usize, const C: usize> {
    #[doc(hidden)]
    fn add_to(self, acc: &mut RegisterTile<f32, R, C>);
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
impl<T: Half, A, B, const R: usize, const K: usize, const C: usize> Factors<T, R, K, C> for (A, B)
where
    A: Factor<T, R, K>,
    B: Factor<T, K, C>,
{
    #[inline(always)]
    fn add_to(self, acc: &mut RegisterTile<f32, R, C>) {
        for_fragments!(step in RegisterTile::<T, SIDE, K>::FRAGMENTS => {
            // SAFETY: the kit assumes that every lane makes this call.
            unsafe { acc.add_outer_product(self.0, self.1, step * SIDE) }
        });
    }
}
