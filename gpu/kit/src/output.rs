//! Outputs, of which each thread owns a part.
//!
//! An output is cut into tiles, one for each block, and a tile's elements are dealt out to the block's
//! threads along each axis. A tile is as large as the block, unless the parameter has a `#[tile]`.
//! The cut is made in the signature so that all threads make the same one. For any other cut, such
//! as runs or a batch, there is [`TensorOutput`](crate::TensorOutput).

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use crate::panic::{blame, fail, outside, Owner, HAS_MESSAGES};
use crate::raster::Raster;
use crate::thread::{block_dim, block_idx, grid_dim, thread_idx, Deal, Dim3};
use crate::vector::assign;

/// A vector to write, or to update in place. `c[i]` panics unless this thread owns element i.
///
/// ```text
/// element     0 1 2 3 4 5 6 7 8 9      two blocks of two threads
///
/// block       0 0 1 1 0 0 1 1 0 0      with no #[tile]: thread g owns element g, and the pattern
/// thread      0 1 0 1 0 1 0 1 0 1      repeats if the grid is shorter than the vector
///
/// block       0 0 0 0 1 1 1 1 0 0      with #[tile(4)]
/// thread      0 1 0 1 0 1 0 1 0 1
///
/// block       0 1 0 1 0 1 0 1 0 1      with #[tile(1)], for one result from each block
/// thread      0 0 0 0 0 0 0 0 0 0
/// ```
///
/// Only x counts: a thread or a block with any other y or z than 0 owns nothing.
pub struct Output<'a, T> {
    first: *mut T,
    len: usize,
    pub(crate) tile: usize,
    kernel: PhantomData<&'a mut T>,
}

impl<T> Output<'_, T> {
    /// # Safety
    /// Every thread makes the same one, once, and reaches these elements in no other way.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut T, len: usize) -> Self {
        Self { first, len, tile: block_dim().x, kernel: PhantomData }
    }

    /// That of the whole vector.
    #[inline(always)]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Calls `visit` with the index of each element that this thread owns, and with the element.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, &mut T)) {
        let mut start = block_idx().x * self.tile;
        while Self::takes_part() && start < self.len {
            along_x().each(self.tile, |offset| {
                if start + offset < self.len {
                    // SAFETY: it is in range and this thread's, and `self` is borrowed meanwhile.
                    visit(start + offset, unsafe { &mut *self.first.add(start + offset) });
                }
            });
            start += grid_dim().x * self.tile;
        }
    }

    /// Sets each element that this thread owns to `value` of its index.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut(usize) -> T) {
        // SAFETY: an element is plain data.
        self.for_each(|i, element| unsafe { assign(element, value(i)) });
    }

    #[inline(always)]
    fn takes_part() -> bool {
        thread_idx().y | thread_idx().z | block_idx().y | block_idx().z == 0
    }

    #[inline(always)]
    #[track_caller]
    fn own(&self, i: usize) -> *mut T {
        if i >= self.len {
            fail("index out of bounds: the len is # but the index is #", [self.len, i, 0, 0]);
        }
        let blocks = Deal { hand: block_idx().x, hands: grid_dim().x };
        // The block's first tile is the usual one, and takes no division to find.
        let owns = match offset_in(blocks.hand, self.tile, i) {
            Some(offset) => along_x().gets(offset),
            None => blocks.gets(i / self.tile) && along_x().gets(i % self.tile),
        };
        if !(owns && Self::takes_part()) {
            if HAS_MESSAGES {
                blame_in_vector(i, self.tile);
            }
            panic!();
        }
        self.first.wrapping_add(i)
    }
}

/// A row-major matrix to write, or to update in place. `c[(i, j)]` is row i, column j, and panics
/// unless this thread owns it.
///
/// Block (x, y) owns the x-th tile across and the y-th down. In it, thread (x, y) owns column x of
/// row y, and whatever lies a whole number of blocks to the right of that or below it.
///
/// ```text
/// a b a b | . . . .      #[tile(4, 4)], on blocks of 2 × 2 threads:  a b
/// c d c d | . . . .                                                  c d
/// a b a b | . . . .
/// c d c d | . . . .      With blocks of 4 × 1, each thread would own a column of the tile.
/// ```
///
/// A thread or a block with any other z than 0 owns nothing. With `#[raster(8)]`, blocks take the tiles
/// in bands of 8 rows, which suits the L2 cache, and [`corner`](Self::corner) says which is this one's.
pub struct MatrixOutput<'a, T> {
    first: *mut T,
    rows: usize,
    cols: usize,
    /// Rows, then columns.
    pub(crate) tile: [usize; 2],
    pub(crate) raster: Raster,
    kernel: PhantomData<&'a mut T>,
}

impl<T> MatrixOutput<'_, T> {
    /// # Safety
    /// As for [`Output::new`].
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut T, [rows, cols]: [usize; 2]) -> Self {
        let (tile, raster) = ([block_dim().y, block_dim().x], Raster::ROW_BY_ROW);
        Self { first, rows, cols, tile, raster, kernel: PhantomData }
    }

    /// The row and the column at which this block's tile starts.
    #[inline(always)]
    pub fn corner(&self) -> [usize; 2] {
        let own = self.raster.tile();
        [own.y * self.tile[0], own.x * self.tile[1]]
    }

    /// How many the whole matrix has.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many the whole matrix has.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Calls `visit` with the row and column of each element that this thread owns, and with the element.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, usize, &mut T)) {
        let ([height, width], [top, left]) = (self.tile, self.corner());
        along_y().each(height, |down| {
            along_x().each(width, |across| {
                let (i, j) = (top + down, left + across);
                if Self::takes_part() && i < self.rows && j < self.cols {
                    // SAFETY: it is in range and this thread's, and `self` is borrowed meanwhile.
                    visit(i, j, unsafe { &mut *self.first.add(i * self.cols + j) });
                }
            });
        });
    }

    /// Sets each element that this thread owns to `value` of its row and column.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut(usize, usize) -> T) {
        // SAFETY: an element is plain data.
        self.for_each(|i, j, element| unsafe { assign(element, value(i, j)) });
    }

    #[inline(always)]
    fn takes_part() -> bool {
        thread_idx().z | block_idx().z == 0
    }

    #[inline(always)]
    #[track_caller]
    fn own(&self, (i, j): (usize, usize)) -> *mut T {
        if i >= self.rows || j >= self.cols {
            outside([i, j, self.rows, self.cols]);
        }
        let ([height, width], own) = (self.tile, self.raster.tile());
        let owns = match (offset_in(own.y, height, i), offset_in(own.x, width, j)) {
            (Some(down), Some(across)) => along_y().gets(down) && along_x().gets(across),
            _ => false,
        };
        if !(owns && Self::takes_part()) {
            if HAS_MESSAGES {
                blame_in_matrix(i, j, height, width, self.raster);
            }
            panic!();
        }
        self.first.wrapping_add(i * self.cols + j)
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn blame_in_vector(i: usize, tile: usize) -> ! {
    let (block, thread) = owner_along(i, tile, block_dim().x);
    let along_x = |x| Dim3 { x, y: 0, z: 0 };
    let owner = Owner::new(along_x(thread), along_x(block.checked_rem(grid_dim().x).unwrap_or(0)));
    let words = "this output belongs to @; write this thread's own, as `fill` does, or take a \
        `TensorOutput<T, 1>` with #[per_thread(n)] or #[per_warp(n)], or a `Scatter`";
    blame([i], owner, words)
}

#[cold]
#[inline(never)]
#[track_caller]
fn blame_in_matrix(i: usize, j: usize, height: usize, width: usize, raster: Raster) -> ! {
    let (down, y) = owner_along(i, height, block_dim().y);
    let (across, x) = owner_along(j, width, block_dim().x);
    let words = if thread_idx().z | block_idx().z == 0 {
        "this output belongs to @; write this thread's own, as `fill` does, or take a \
        `TensorOutput<T, 2>` with #[window], #[per_thread] or #[per_warp], or a `Scatter`"
    } else {
        "this output belongs to @; for a batch along z, take a `TensorOutput<T, 3>`"
    };
    blame(
        [i, j],
        Owner::new(Dim3 { x, y, z: 0 }, raster.block_of(Dim3 { x: across, y: down, z: 0 })),
        words,
    )
}

/// The tile that an index lies in along one axis, and which of the `threads` it is dealt to.
#[inline(always)]
fn owner_along(index: usize, tile: usize, threads: usize) -> (usize, usize) {
    let number = index.checked_div(tile).unwrap_or(0);
    (number, (index - number * tile).checked_rem(threads).unwrap_or(0))
}

/// Where `index` lies in the n-th tile, if it does.
#[inline(always)]
fn offset_in(n: usize, tile: usize, index: usize) -> Option<usize> {
    Some(index.wrapping_sub(n * tile)).filter(|&offset| offset < tile)
}

#[inline(always)]
fn along_x() -> Deal {
    Deal { hand: thread_idx().x, hands: block_dim().x }
}

#[inline(always)]
fn along_y() -> Deal {
    Deal { hand: thread_idx().y, hands: block_dim().y }
}

macro_rules! indexed {
    ($($output:ident by $index:ty),*) => {$(
        impl<T> Index<$index> for $output<'_, T> {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: $index) -> &T {
                // SAFETY: no other thread can reach an element that this one owns.
                unsafe { &*self.own(index) }
            }
        }

        impl<T> IndexMut<$index> for $output<'_, T> {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, index: $index) -> &mut T {
                // SAFETY: as above, and this thread can reach it only through `self`.
                unsafe { &mut *self.own(index) }
            }
        }
    )*};
}
indexed!(Output by usize, MatrixOutput by (usize, usize));
