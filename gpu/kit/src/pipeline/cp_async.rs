//! Filling a stage with `cp.async`: each thread copies its share of a tile, 16 bytes at a time if it can.

use core::mem::{align_of, size_of};

use bytemuck::Pod;

use super::{Engine, Source};
use crate::panic::fail;
use crate::partition::div_ceil;
use crate::place::Place;
use crate::raw::ampere::async_copy;
use crate::raw::hopper::mbarrier::Mbarrier;
use crate::raw::layout::{CHUNK_VALUES, ROW_VALUES};
use crate::raw::{self, Half};
use crate::thread::{block_threads, rank};
use crate::{Corner, SwizzledTile, Tile, Transposed};

/// The threads copy.
pub enum CpAsync {}

impl Engine for CpAsync {
    const IS_TMA: bool = false;
}

/// How a part of a matrix is cut up for copying.
#[derive(Clone, Copy)]
struct Runs {
    /// The rows and the columns of that part.
    sides: [usize; 2],
    /// The neighbours in a row that one thread copies. They are neighbours in the tile too.
    len: usize,
    /// The most threads that work on one row.
    most_across: usize,
    /// The most bytes that the tile lets one copy have: 16, 4, or 0 if even that is too many.
    word: usize,
}

impl Runs {
    /// For a tile whose rows are `pitch` elements apart.
    #[inline(always)]
    fn of<T>(sides: [usize; 2], pitch: usize, most_across: usize, is_transposed: bool) -> Self {
        let size = size_of::<T>().max(1);
        let suits = |word: usize, len: usize| {
            (len * size) % word == 0 && (pitch * size) % word == 0 && sides[1] % len == 0
        };
        let len_for = |word: usize| if is_transposed { 1 } else { (word / size).max(1) };
        let (len, word) = match () {
            _ if suits(16, len_for(16)) => (len_for(16), 16),
            _ if suits(4, len_for(4)) => (len_for(4), 4),
            _ => (1, 0),
        };
        Self { sides, len, most_across, word }
    }

    /// The threads form a grid of this many rows and runs, which goes over the part row by row.
    #[inline(always)]
    fn threads(self) -> [usize; 2] {
        let across = (self.sides[1] / self.len).min(self.most_across).min(block_threads()).max(1);
        [block_threads() / across, across]
    }

    /// How many places that grid takes.
    #[inline(always)]
    fn passes(self) -> [usize; 2] {
        let ([rows, cols], [down, across]) = (self.sides, self.threads());
        [div_ceil(rows, down), div_ceil(cols / self.len, across)]
    }

    /// Where this thread's first run lies, and how far from there that of a pass does, if it has one.
    #[inline(always)]
    fn of_pass(self, pass: u32) -> Option<[[usize; 2]; 2]> {
        let ([rows, cols], [down, across]) = (self.sides, self.threads());
        let divided = |n: u32, by: usize| [(n / by as u32) as usize, (n % by as u32) as usize];
        let ([row, run], [below, beside]) =
            (divided(rank() as u32, across), divided(pass, self.passes()[1]));
        let (col, top, left) = (run * self.len, below * down, beside * across * self.len);
        // With a block of constant size, the compiler settles the first half of each test.
        let has_one = (block_threads() % across == 0 || row < down)
            && (rows % down == 0 || top + row < rows)
            && (cols % (across * self.len) == 0 || left + col < cols);
        has_one.then_some([[row, col], [top, left]])
    }

    /// `offset` gives the bytes from `to` to a run, from the same two positions as in [`Self::of_pass`].
    ///
    /// # Safety
    /// As for [`Source::fetch`]. Each run has room of its own there, aligned to a word.
    #[inline(always)]
    unsafe fn copy<T: Pod>(
        self,
        from: Corner<T>,
        to: Place,
        offset: impl Fn([usize; 2], [usize; 2]) -> [usize; 2],
    ) {
        if !from.is_global {
            fail(
                "a pipeline copies only from global memory, and this matrix is the kernel's own",
                [0; 4],
            );
        }
        let passes = (self.passes()[0] * self.passes()[1]) as u32;
        let place = |own, further| {
            let [own, further] = offset(own, further);
            to.plus(own).plus(further)
        };
        let (is_usual, row_bytes) = from.row_bytes_if_usual(self.sides);
        let is_aligned =
            self.word > 0 && (from.at(0, 0) as u32 | row_bytes) % self.word as u32 == 0;
        if is_usual & is_aligned {
            let plus = |first: *const u8, [i, j]: [usize; 2]| {
                first.add((i as u32 * row_bytes) as usize).add(j * size_of::<T>())
            };
            for pass in 0..passes {
                if let Some([own, further]) = self.of_pass(pass) {
                    let (to, first) =
                        (place(own, further), plus(plus(from.at(0, 0).cast(), own), further));
                    for byte in (0..self.len * size_of::<T>() / self.word).map(|n| n * self.word) {
                        match self.word {
                            16 => {
                                async_copy::start::<16>(to.address.plus(byte), first.add(byte), 16)
                            }
                            _ => async_copy::start::<4>(to.address.plus(byte), first.add(byte), 4),
                        }
                    }
                }
            }
            return;
        }
        let [rows, cols] = from.inside(self.sides);
        // Unrolled, this would keep its addresses in registers all through the kernel.
        raw::rolled(passes, |pass| {
            if let Some([own, further]) = self.of_pass(pass) {
                let (i, j) = ((own[0] + further[0]) as u32, (own[1] + further[1]) as u32);
                let count = if i < rows { cols.saturating_sub(j).min(self.len as u32) } else { 0 };
                self.copy_run(
                    from,
                    from.at(i as usize, j as usize),
                    count as usize,
                    place(own, further),
                );
            }
        });
    }

    /// Copies `count` elements of a row from `first` on, and fills the run up with zeros.
    #[inline(always)]
    unsafe fn copy_run<T: Pod>(self, from: Corner<T>, first: *const T, count: usize, to: Place) {
        let (size, step) = (size_of::<T>().max(1), from.step());
        let (bytes, read) = (self.len * size_of::<T>(), count * size_of::<T>());
        let is_on_a_word = align_of::<T>() >= 4 || first as usize % 4 == 0;
        if self.word == 16 && size < 4 && step == 1 && first as usize % 16 == 0 {
            async_copy::start::<16>(to.address, first.cast(), read as u32);
        } else if self.word > 0 && (step == 1 || size % 4 == 0) && is_on_a_word {
            for offset in (0..bytes / 4).map(|n| n * 4) {
                let element = first.wrapping_add((offset / size).wrapping_mul(step));
                let from = element.cast::<u8>().wrapping_add(offset % size);
                let read = (read as u32).saturating_sub(offset as u32).min(4);
                async_copy::start::<4>(to.address.plus(offset), from, read);
            }
        } else {
            // No copy in the background moves less than 4 bytes.
            for n in 0..self.len {
                let value = if n < count { *first.add(n * step) } else { T::zeroed() };
                to.pointer.cast::<T>().add(n).write(value);
            }
        }
    }
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: the runs lie in the tile, and only its sides and the block's say whose each is.
unsafe impl<T: Pod, const R: usize, const C: usize, const PAD: usize> Source<Tile<'_, T, R, C, PAD>>
    for Corner<'_, T>
{
    type Engine = CpAsync;

    #[inline(always)]
    unsafe fn fetch(self, to: Place, _: Mbarrier) {
        let runs = Runs::of::<T>([R, C], C + PAD, C, false);
        let offset = |[i, j]: [usize; 2]| (i * (C + PAD) + j) * size_of::<T>();
        runs.copy(self, to, |own, further| [offset(own), offset(further)]);
    }
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: as above.
unsafe impl<T: Pod, const R: usize, const C: usize, const PAD: usize> Source<Tile<'_, T, R, C, PAD>>
    for Transposed<Corner<'_, T>>
{
    type Engine = CpAsync;

    #[inline(always)]
    unsafe fn fetch(self, to: Place, _: Mbarrier) {
        // 8 floats make a sector of global memory, and with `PAD = 4` a warp's meet no bank conflict.
        let runs = Runs::of::<T>([C, R], C + PAD, 8, true);
        let offset = |[i, j]: [usize; 2]| (j * (C + PAD) + i) * size_of::<T>();
        runs.copy(self.0, to, |own, further| [offset(own), offset(further)]);
    }
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: as above.
unsafe impl<T: Half, const R: usize, const C: usize> Source<SwizzledTile<'_, T, R, C>>
    for Corner<'_, T>
{
    type Engine = CpAsync;

    #[inline(always)]
    unsafe fn fetch(self, to: Place, _: Mbarrier) {
        // 8 threads take a row of one box.
        let runs = Runs { sides: [R, C], len: CHUNK_VALUES, most_across: 8, word: 16 };
        let offset = SwizzledTile::<T, R, C>::offset;
        runs.copy(self, to, |[row, col], [top, left]| {
            // The pattern repeats every 8 rows, and in every box.
            let (i, j) = (top % 8, left % ROW_VALUES);
            [offset(row + i, col + j), offset(top - i, left - j)]
        });
    }
}
