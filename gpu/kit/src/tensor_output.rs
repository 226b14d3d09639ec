//! Outputs of up to four axes, with any strides, whose signature says who owns what.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use bytemuck::Pod;

use crate::layout::{Coordinates, Layout, Shape};
use crate::panic::fail;
use crate::partition::{Cut, Partition};
use crate::raw::{self, Number, EVERY_LANE};
use crate::register_tile::RegisterTile;
use crate::thread::block_dim;
use crate::{vector, warp};

/// An array of `R` axes, from 1 to 4, to write or to update in place. `c[(b, i, j)]` panics unless
/// this thread owns the element.
///
/// The last axis lies along the launch's x, the one before it along y, and the one before that along
/// z. With four axes, the grid's z counts through the tiles of the first two, row by row. Along x the
/// pattern repeats if the grid is short. Each attribute has one entry for each axis:
///
/// | attribute | says | without it |
/// | --- | --- | --- |
/// | `#[strides(n, 1)]` | how many elements apart neighbours lie. No two indices may lead to one element | row-major |
/// | `#[window(position, ..)]` | the part that this launch writes, by an index or a range. Tiles start at its corner, and indices stay those of the whole | all of it |
/// | `#[tile(64, 64)]` | a block's part | one run for each thread; or one piece for each warp, each below the last |
/// | `#[per_warp(16, 8)]` | a tile is cut into such pieces, which are dealt to the warps row by row. So are a piece's runs to the lanes | runs are dealt to the threads along each axis |
/// | `#[per_thread(1, 4)]` | a run: neighbouring elements with one owner | one element |
/// | `#[raster(8)]` | with this one entry: blocks take tiles in bands of so many rows, which suits the L2 cache. [`corner`](Self::corner) says which | row by row |
/// | `#[bottom_up(8)]` | likewise: blocks take the last row of tiles first, in so many matrices of a batch at a time. It is for where lower tiles take longer | from the top |
///
/// ```text
/// element     0  1  2  3  4  5  6  7      the owning thread, in a block of 64
///
///             0  1  2  3  4  5  6  7      with no attribute
///             0  0  0  0  1  1  1  1      #[per_thread(4)]
///             0 32  .  .  .  .  .  .      #[per_warp(1)], for one result from each warp
///             0  0  1  1 32 32 33 33      #[per_warp(4)] #[per_thread(2)]
/// ```
///
/// A warp can also write its piece all together, with [`store_tile`](Self::store_tile).
///
/// ```
/// # use kit::prelude::*;
/// /// Appends one position to the cache of every head.
/// #[kernel(block = 64)]
/// pub fn append(
///     #[shape(heads, dim)] key: Matrix<f32>,
///     #[shape(heads, length, dim)] #[window(.., position, ..)] mut cache: TensorOutput<f32, 3>,
///     heads: usize, length: usize, dim: usize, position: usize,
/// ) {
///     cache.fill(|[head, _, d]| key[(head, d)]);
/// }
/// ```
pub struct TensorOutput<'a, T, const R: usize> {
    first: *mut T,
    /// Leads each index to an element of its own.
    layout: Layout<R>,
    /// Gives out only indices that `layout` contains.
    pub(crate) partition: Partition,
    kernel: PhantomData<&'a mut T>,
}

impl<T, const R: usize> TensorOutput<'_, T, R> {
    /// # Safety
    /// Every thread makes the same one, once, and reaches these elements in no other way. The layout
    /// is one to one, and stays within the buffer.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn new(first: *mut T, layout: Layout<R>) -> Self {
        let partition = Cut::DEFAULT.of(layout.shape, block_dim());
        Self { first, layout, partition, kernel: PhantomData }
    }

    /// # Safety
    /// Every thread makes the same cut, before it uses the output.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn cut(self, cut: Cut<R>) -> Self {
        Self { partition: cut.of(self.layout.shape, block_dim()), ..self }
    }

    /// That of the whole tensor.
    #[inline(always)]
    pub fn shape(&self) -> [usize; R] {
        self.layout.shape
    }

    /// The index at which this block's tile starts.
    #[inline(always)]
    pub fn corner(&self) -> [usize; R] {
        self.partition.corner()
    }

    /// The product of its sides.
    #[inline(always)]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        Shape(self.layout.shape).len()
    }

    /// Calls `visit` with the index of each element that this thread owns, and with the element.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut([usize; R], &mut T)) {
        // SAFETY: it is in range and this thread's, and `self` is borrowed meanwhile.
        self.partition.for_each(1, |index, _| visit(index, unsafe { &mut *self.place(index) }));
    }

    /// Sets each element that this thread owns to `value` of its index.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut([usize; R]) -> T) {
        // SAFETY: an element is plain data.
        self.for_each(|index, element| unsafe { vector::assign(element, value(index)) });
    }

    #[inline(always)]
    fn place(&self, index: [usize; R]) -> *mut T {
        self.first.wrapping_add(self.layout.offset(index))
    }

    #[inline(always)]
    #[track_caller]
    fn own(&self, index: [usize; R]) -> *mut T {
        self.layout.require(index);
        self.partition.require(index);
        self.place(index)
    }
}

/// `N` neighbours along the last axis, moved as [`LoadVector`](crate::LoadVector) moves them. They
/// have to lie in one run of this thread's. Those past an edge are read as zeros, and not stored.
impl<T: Pod, const R: usize> TensorOutput<'_, T, R> {
    /// The vector that starts at this index.
    #[inline(always)]
    #[track_caller]
    pub fn load_vector<const N: usize>(&self, index: impl Coordinates<R>) -> [T; N] {
        let index = index.to_array();
        // SAFETY: that many are in range and this thread's.
        unsafe { vector::load(self.place(index), self.step(), self.own_vector(index, N)) }
    }

    /// Replaces it.
    #[inline(always)]
    #[track_caller]
    pub fn store_vector<const N: usize>(&mut self, index: impl Coordinates<R>, values: [T; N]) {
        let index = index.to_array();
        // SAFETY: as above.
        unsafe { vector::store(self.place(index), self.step(), self.own_vector(index, N), values) }
    }

    /// As [`fill`](Self::fill), but `values` is given the index of each vector's first element.
    /// Whatever it returns for elements past the end of a run is dropped.
    #[inline(always)]
    pub fn fill_vectors<const N: usize>(&mut self, mut values: impl FnMut([usize; R]) -> [T; N]) {
        self.partition.for_each(N, |index, rest| {
            // SAFETY: that many are in range and this thread's.
            unsafe { vector::store(self.place(index), self.step(), rest, values(index)) }
        });
    }

    #[inline(always)]
    fn step(&self) -> usize {
        self.layout.strides[R - 1]
    }

    /// How many elements from this one on may be touched.
    #[inline(always)]
    #[track_caller]
    fn own_vector(&self, index: [usize; R], len: usize) -> usize {
        if !self.layout.contains(index) {
            return 0;
        }
        let (rest, is_at_edge) = self.partition.require(index);
        if rest < len && !is_at_edge {
            let message = "a vector of # starts where this thread's run has # left; make the last \
                side of `per_thread` a multiple of #, and start at one";
            fail(message, [len, rest, len, 0]);
        }
        rest
    }
}

impl<T: Number, const R: usize> TensorOutput<'_, T, R> {
    /// Writes a register tile along the last two axes from this element on, and drops what lies past an edge.
    ///
    /// Every lane makes the call, with the same index. Panics unless the tile lies in one of this warp's
    /// pieces, which `#[per_warp]` gives it.
    #[inline(always)]
    #[track_caller]
    pub fn store_tile<const ROWS: usize, const COLS: usize>(
        &mut self,
        index: impl Coordinates<R>,
        tile: &RegisterTile<T, ROWS, COLS>,
    ) {
        let index = index.to_array();
        let [rows, cols] = self.partition.require_piece(index, [ROWS, COLS]);
        let corner = self.place(index);
        // The lanes write each other's elements, so each has to have lent them to this very call.
        let target = if rows > 0 { corner as usize } else { 0 };
        if warp::any(warp::shuffle(target, 0) != target) {
            fail("the lanes of a warp gave `store_tile` different places", [0; 4]);
        }
        let down = if R > 1 { self.layout.strides[R.saturating_sub(2)] } else { 0 };
        // SAFETY: those elements are in range and this warp's. The barriers keep the stores apart from what
        // a lane does with its own elements.
        unsafe {
            raw::sync_warp(EVERY_LANE);
            tile.store(corner, [down, self.step()], [rows, cols]);
            raw::sync_warp(EVERY_LANE);
        }
    }
}

impl<T, I: Coordinates<R>, const R: usize> Index<I> for TensorOutput<'_, T, R> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: no other thread can reach an element that this one owns.
        unsafe { &*self.own(index.to_array()) }
    }
}

impl<T, I: Coordinates<R>, const R: usize> IndexMut<I> for TensorOutput<'_, T, R> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: as above, and this thread can reach it only through `self`.
        unsafe { &mut *self.own(index.to_array()) }
    }
}
