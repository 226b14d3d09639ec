//! Shared memory in the layout that the tensor cores read.

use core::marker::PhantomData;
use core::ops::Index;

use crate::loan::Loan;
use crate::panic::{fail, outside};
use crate::place::Place;
use crate::raw::ampere::mma::Operand;
use crate::raw::ampere::{SharedAddress, Swizzled};
use crate::raw::hopper::tma::fence_proxy_async;
use crate::raw::hopper::wgmma::{Descriptor, KMajor, MnMajor};
use crate::raw::layout::{CHUNK_VALUES, ROW_VALUES};
use crate::raw::Half;
use crate::register_tile::{Factor, SharedFactor, SIDE};
use crate::shared::{require_same_array, Invariant};
use crate::thread::{lane_id, Deal};
use crate::{vector, AtBarrier, Reading, Transposed, Writing};

/// `R` rows of `C` values of `Bf16` or `F16` in shared memory, for the tensor cores. `R` is a multiple of 16,
/// and `C` of 64.
///
/// The tensor cores read down the columns. Rows of 128 bytes would put a column in the same banks
/// all the way, so each row keeps its 16-byte chunks in another order, which is the *swizzle*:
///
/// ```text
/// row 0    0 1 2 3 4 5 6 7
/// row 1    1 0 3 2 5 4 7 6      which chunk lies in each place: its number XOR the row's
/// row 2    2 3 0 1 6 7 4 5
/// ```
///
/// Only the type knows of that. Like a [`Tile`](crate::Tile), it is a kernel's parameter whose phase
/// [`sync`](crate::sync) changes, or a stage of a [`Pipeline`](crate::Pipeline). While `Reading`, a
/// reference to it is a [`Factor`].
pub struct SwizzledTile<'a, T, const R: usize, const C: usize, Phase = Writing> {
    first: Place,
    /// Among the kernel's arrays.
    number: u32,
    phase: Invariant<'a, (T, Phase)>,
}

/// What one takes of shared memory: boxes of 64 columns, from left to right. They start where the pattern does.
#[repr(C, align(1024))]
pub struct Boxes<T, const R: usize, const C: usize>([[T; C]; R]);

impl<T: Half, const R: usize, const C: usize, Phase> SwizzledTile<'_, T, R, C, Phase> {
    const HAS_SIDES: () = assert!(
        R > 0 && R % SIDE == 0 && C > 0 && C % ROW_VALUES == 0,
        "a `SwizzledTile` has a multiple of 16 rows, and of 64 columns"
    );

    /// # Safety
    /// As for [`Tile::new`](crate::Tile::new), with room for its [`Boxes`].
    #[inline(always)]
    pub(crate) unsafe fn new(first: Place, number: u32) -> Self {
        let () = Self::HAS_SIDES;
        Self { first, number, phase: PhantomData }
    }
}

impl<T: Half, const R: usize, const C: usize> SwizzledTile<'_, T, R, C> {
    /// Of an element, in bytes.
    #[inline(always)]
    pub(crate) fn offset(i: usize, j: usize) -> usize {
        Swizzled::<R, C>(SharedAddress(0)).chunk(i, j).plus(j % CHUNK_VALUES * 2).0 as usize
    }

    /// Sets each element that this thread owns to `value` of its row and column. So the block fills
    /// all of them, and each thread 8 neighbours at a time.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut(usize, usize) -> T) {
        Deal::in_block().each(R * C / CHUNK_VALUES, |n| {
            let (i, j) = (n * CHUNK_VALUES / C, n * CHUNK_VALUES % C);
            let mut chunk = [T::zeroed(); CHUNK_VALUES];
            crate::unrolled!(@each e, CHUNK_VALUES, { chunk[e] = value(i, j + e) }, 0 1 2 3 4 5 6 7);
            // SAFETY: the chunk is aligned, in range and this thread's, and `self` is borrowed meanwhile.
            unsafe { vector::store_aligned(self.first.plus(Self::offset(i, j)).pointer.cast(), chunk) }
        });
        fence_proxy_async();
    }
}

impl<T: Half, const R: usize, const C: usize> SwizzledTile<'_, T, R, C, Reading> {
    /// The `ROWS` × `COLS` elements from this one on, such as a warp's share. Panics unless they lie
    /// inside the tile, and start at a multiple of 16 rows and columns.
    #[inline(always)]
    #[track_caller]
    pub fn part<const ROWS: usize, const COLS: usize>(
        &self,
        (top, left): (usize, usize),
    ) -> Part<'_, T, R, ROWS, COLS> {
        if ROWS > R || COLS > C || top > R - ROWS || left > C - COLS {
            fail(
                "a part of # × # from (#, #) does not lie inside its tile",
                [ROWS, COLS, top, left],
            );
        }
        if (top | left) % SIDE != 0 {
            fail(
                "a part starts at a multiple of 16 rows and columns, not at (#, #)",
                [top, left, 0, 0],
            );
        }
        Part { tile: Swizzled(self.first.address), top, left, loan: PhantomData }
    }

    /// As a [`Factor`], its transpose. That costs nothing.
    #[inline(always)]
    pub fn transposed(&self) -> Transposed<&Self> {
        Transposed(self)
    }
}

impl<T: Half, const R: usize, const C: usize> Index<(usize, usize)>
    for SwizzledTile<'_, T, R, C, Reading>
{
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        if i >= R || j >= C {
            outside([i, j, R, C]);
        }
        // SAFETY: it is in range, and nobody writes while `self` is there.
        unsafe { &*self.first.plus(SwizzledTile::<T, R, C>::offset(i, j)).pointer.cast() }
    }
}

macro_rules! phases {
    ($($before:ident to $after:ident),*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<'a, T: Half, const R: usize, const C: usize> AtBarrier for SwizzledTile<'a, T, R, C, $before> {
            type After = SwizzledTile<'a, T, R, C, $after>;

            #[inline(always)]
            unsafe fn pass(self) -> Self::After {
                require_same_array(self.number);
                SwizzledTile::new(self.first, self.number)
            }
        }
    )*};
}
phases!(Writing to Reading, Reading to Writing);

/// `R` × `C` elements of a [`SwizzledTile`] that has `HEIGHT` rows. It is a [`Factor`].
#[derive(Clone, Copy)]
pub struct Part<'t, T, const HEIGHT: usize, const R: usize, const C: usize> {
    /// Its width plays no part in an address.
    tile: Swizzled<HEIGHT, ROW_VALUES>,
    top: usize,
    left: usize,
    loan: PhantomData<&'t T>,
}

impl<T, const HEIGHT: usize, const R: usize, const C: usize> Part<'_, T, HEIGHT, R, C> {
    /// As a [`Factor`], its transpose. That costs nothing.
    #[inline(always)]
    pub fn transposed(self) -> Transposed<Self> {
        Transposed(self)
    }
}

impl<T: Half, const HEIGHT: usize, const R: usize, const C: usize> Factor<T, R, C>
    for Part<'_, T, HEIGHT, R, C>
{
    #[inline(always)]
    unsafe fn as_left(self, [i, j]: [usize; 2]) -> [u32; 4] {
        self.tile.load_a([self.top + i, self.left + j], lane_id())
    }

    #[inline(always)]
    unsafe fn as_right(self, [i, j]: [usize; 2]) -> [u32; 4] {
        self.tile.load_b([self.top + i, self.left + j], lane_id())
    }
}

// SAFETY: `part` found it inside a tile that is being read, and its rows run along memory.
unsafe impl<T: Half, const HEIGHT: usize, const R: usize, const C: usize> SharedFactor<T, R, C>
    for Part<'_, T, HEIGHT, R, C>
{
    type AsLeft = KMajor;
    type AsRight = MnMajor;

    #[inline(always)]
    fn descriptor(self, [i, j]: [usize; 2], k_runs_down: bool) -> Descriptor {
        // An instruction then reads along the rows, and steps to the next box only after a whole one.
        if k_runs_down && self.left % ROW_VALUES != 0 {
            let message = "`wgmma` needs this part to start at a multiple of 64 columns, not at #";
            fail(message, [self.left, 0, 0, 0]);
        }
        Descriptor::at(self.tile, [self.top + i, self.left + j])
    }
}

macro_rules! whole_tiles {
    ($($tile:ty),*) => {$(
        impl<T: Half, const R: usize, const C: usize> Factor<T, R, C> for &$tile {
            #[inline(always)]
            unsafe fn as_left(self, corner: [usize; 2]) -> [u32; 4] {
                self.part::<R, C>((0, 0)).as_left(corner)
            }

            #[inline(always)]
            unsafe fn as_right(self, corner: [usize; 2]) -> [u32; 4] {
                self.part::<R, C>((0, 0)).as_right(corner)
            }
        }

        // SAFETY: it is the part that is all of it.
        unsafe impl<T: Half, const R: usize, const C: usize> SharedFactor<T, R, C> for &$tile {
            type AsLeft = KMajor;
            type AsRight = MnMajor;

            #[inline(always)]
            fn descriptor(self, corner: [usize; 2], k_runs_down: bool) -> Descriptor {
                self.part::<R, C>((0, 0)).descriptor(corner, k_runs_down)
            }
        }
    )*};
}
whole_tiles!(SwizzledTile<'_, T, R, C, Reading>, Loan<'_, SwizzledTile<'_, T, R, C, Reading>>);
