//! The source of a tile: an input, seen from the tile's first element.

use core::marker::PhantomData;
use core::mem::size_of;

use crate::layout::Layout;
use crate::{raw, Transposed};

/// A matrix from some element on, down and to the right, with zeros past its edges. It fills a tile
/// of any size, by [`Tile::fill_from`](crate::Tile::fill_from) or in a [`Pipeline`](crate::Pipeline). A
/// pipeline is quickest where the rows start on 16 bytes.
#[derive(Clone, Copy)]
pub struct Corner<'a, T> {
    /// Where that element is, or would be.
    first: *const T,
    /// Its row and column.
    index: [usize; 2],
    layout: Layout<2>,
    /// A kernel can make a matrix of its own memory too, which `cp.async` cannot read.
    pub(crate) is_global: bool,
    matrix: PhantomData<&'a T>,
}

impl<T: Copy> Corner<'_, T> {
    /// # Safety
    /// `first` is where `index` leads in a matrix of this layout, which nobody writes. It lies in the
    /// same buffer as `buffer`.
    #[inline(always)]
    pub(crate) unsafe fn new(
        buffer: *const T,
        first: *const T,
        index: [usize; 2],
        layout: Layout<2>,
    ) -> Self {
        Self { first, index, layout, is_global: raw::is_global(buffer), matrix: PhantomData }
    }

    /// Has a pipeline fill a [`Tile`](crate::Tile) so that each column of the matrix becomes a row.
    #[inline(always)]
    pub fn transposed(self) -> Transposed<Self> {
        Transposed(self)
    }

    #[inline(always)]
    pub(crate) fn at(self, i: usize, j: usize) -> *const T {
        self.first.wrapping_add(self.layout.offset([i, j]))
    }

    /// Elements from one column to the next.
    #[inline(always)]
    pub(crate) fn step(self) -> usize {
        self.layout.strides[1]
    }

    /// How many of a tile's rows and columns lie before the edges.
    #[inline(always)]
    pub(crate) fn inside(self, sides: [usize; 2]) -> [u32; 2] {
        let along =
            |a: usize| self.layout.shape[a].saturating_sub(self.index[a]).min(sides[a]) as u32;
        [along(0), along(1)]
    }

    /// In the usual case, the bytes from row to row. That is a tile which lies wholly inside the matrix,
    /// whose rows have no gaps, and whose distances fit in 32 bits. It needs no test for any element.
    #[inline(always)]
    pub(crate) fn row_bytes_if_usual(self, sides: [usize; 2]) -> (bool, u32) {
        let Layout { shape, strides } = self.layout;
        let has =
            |a: usize| (shape[a] >= sides[a]) & (self.index[a] <= shape[a].wrapping_sub(sides[a]));
        let is_near = strides[0] < i32::MAX as usize / (sides[0] * size_of::<T>()).max(1);
        (
            has(0) & has(1) & (strides[1] == 1) & is_near,
            strides[0].wrapping_mul(size_of::<T>()) as u32,
        )
    }
}
