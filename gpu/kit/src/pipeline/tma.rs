//! Filling a stage with TMA, the tensor memory accelerator: one thread asks, and it moves whole boxes.

use core::marker::PhantomData;

use super::{Engine, Source};
use crate::layout::{for_axes, Coordinates};
use crate::panic::fail;
use crate::place::Place;
use crate::raw::hopper::mbarrier::Mbarrier;
use crate::raw::hopper::tma::TensorMap;
use crate::raw::layout::{CHUNK_VALUES, ROW_VALUES};
use crate::raw::Half;
use crate::thread::rank;
use crate::SwizzledTile;

/// TMA copies.
pub enum Tma {}

impl Engine for Tma {
    const IS_TMA: bool = true;
}

/// The rows and the columns that one order moves. The host has to encode the map so.
const BOX_SIDE: usize = ROW_VALUES;

/// Past the edge of any tensor that has a map, and a tile from there on still fits in signed 32 bits.
const FAR: usize = 0x7fff_0000;

/// An input of `R` axes, from 2 to 4, that only TMA reads. It needs sm_90.
///
/// It has a `#[shape]` and `#[strides]` as a [`Tensor`](crate::Tensor) has, but the host passes a tensor
/// map, which holds them too. Its boxes are 64 × 64, swizzled across 128 bytes. Its rows have to start
/// on 16 bytes, and the launcher says so if they do not.
#[derive(Clone, Copy)]
pub struct TmaTensor<'a, T, const R: usize> {
    map: &'a TensorMap,
    shape: [usize; R],
    elements: PhantomData<&'a T>,
}

impl<'a, T: Half, const R: usize> TmaTensor<'a, T, R> {
    const HAS_A_RANK: () = assert!(R >= 2 && R <= 4, "a `TmaTensor` has from 2 to 4 axes");

    /// # Safety
    /// The map has `R` axes, and swizzled boxes of `BOX_SIDE` squared 16-bit values, which nobody writes.
    #[inline(always)]
    pub(crate) unsafe fn new(map: &'a TensorMap, shape: [usize; R]) -> Self {
        let () = Self::HAS_A_RANK;
        if rank() == 0 {
            map.prefetch();
        }
        Self { map, shape, elements: PhantomData }
    }

    /// Its side along each axis.
    #[inline(always)]
    pub fn shape(self) -> [usize; R] {
        self.shape
    }

    /// The last two axes from this element on, for a [`Pipeline`](crate::Pipeline) to fill a
    /// [`SwizzledTile`] whose sides are multiples of 64. Panics unless the column is a multiple of 8.
    #[inline(always)]
    #[track_caller]
    pub fn tile_at(self, index: impl Coordinates<R>) -> TmaCorner<'a, T, R> {
        let (index, mut at) = (index.to_array(), [0; R]);
        if index[R - 1] % CHUNK_VALUES != 0 {
            fail(
                "TMA starts a tile only at a multiple of 8 columns, not at #",
                [index[R - 1], 0, 0, 0],
            );
        }
        for_axes!(axis in R => { at[axis] = index[axis].min(FAR) as u32 });
        TmaCorner { map: self.map, at, elements: PhantomData }
    }
}

/// A [`TmaTensor`] from some element on, down and to the right, with zeros past its edges.
#[derive(Clone, Copy)]
pub struct TmaCorner<'a, T, const R: usize> {
    map: &'a TensorMap,
    at: [u32; R],
    elements: PhantomData<&'a T>,
}

struct WholeBoxes<const ROWS: usize>;

impl<const ROWS: usize> WholeBoxes<ROWS> {
    const ARE_THERE: () = assert!(ROWS % BOX_SIDE == 0, "TMA fills only a multiple of 64 rows");
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: the boxes make up the tile.
unsafe impl<T: Half, const R: usize, const ROWS: usize, const COLS: usize>
    Source<SwizzledTile<'_, T, ROWS, COLS>> for TmaCorner<'_, T, R>
{
    type Engine = Tma;

    #[inline(always)]
    unsafe fn fetch(self, to: Place, full: Mbarrier) {
        let () = WholeBoxes::<ROWS>::ARE_THERE;
        let down = ROWS / BOX_SIDE;
        for number in 0..down * (COLS / BOX_SIDE) {
            let (i, j, mut at) = (number % down * BOX_SIDE, number / down * BOX_SIDE, self.at);
            at[R - 2] += i as u32;
            at[R - 1] += j as u32;
            self.map.load_box(
                at,
                to.address.plus(SwizzledTile::<T, ROWS, COLS>::offset(i, j)),
                full,
            );
        }
    }
}
