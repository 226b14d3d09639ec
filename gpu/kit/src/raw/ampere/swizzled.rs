//! A tile of 16-bit values in the layout that the tensor cores read fastest.

use super::mma::{self, Operand};
use super::{async_copy, SharedAddress};
use crate::raw::layout::{self, CHUNK_VALUES, ROW_VALUES};
use crate::raw::{Half, View};

/// A series of boxes from left to right, each of `ROWS` rows of 128 bytes.
///
/// Such a row spans all 32 banks, so a column would lie in the same banks all the way down. Each
/// row therefore shuffles its eight chunks differently, and 8 rows of a column meet no conflict.
#[derive(Clone, Copy)]
pub struct Swizzled<const ROWS: usize, const COLS: usize>(pub SharedAddress);

impl<const ROWS: usize, const COLS: usize> Swizzled<ROWS, COLS> {
    /// What it takes of shared memory.
    pub const BYTES: usize = layout::swizzled_bytes(ROWS, COLS);

    /// The tile with its corner moved by a multiple of 8 rows and of 64 columns.
    #[inline(always)]
    pub fn from(self, row: usize, col: usize) -> Self {
        Self(self.0.plus((col / ROW_VALUES * ROWS + row) * ROW_VALUES * 2))
    }

    /// The 16 bytes that hold columns `col..col + 8` of a row.
    #[inline(always)]
    pub fn chunk(self, row: usize, col: usize) -> SharedAddress {
        self.from(row, col).0.plus(((col % ROW_VALUES / CHUNK_VALUES) ^ (row % 8)) * 16)
    }

    /// Starts thread `t`'s share of the copies, each of `BYTES` bytes.
    #[inline(always)]
    unsafe fn copy<T: Half, const THREADS: usize, const BYTES: usize>(
        self,
        matrix: View<T>,
        t: usize,
    ) {
        let across = ROW_VALUES * 2 / BYTES;
        let (own_row, own_col) = (t / across, t % across * BYTES / 2);
        let matrix = matrix.from(own_row, own_col);
        for along in 0..COLS / ROW_VALUES {
            crate::unrolled!(down in 0..ROWS * across / THREADS => {
                let (row, col) = (down * THREADS / across, along * ROW_VALUES);
                let chunk = self.from(row - row % 8, col).chunk(own_row + row % 8, own_col);
                let read = if matrix.has(row, col) { BYTES as u32 } else { 0 };
                let to = chunk.plus(own_col % CHUNK_VALUES * 2);
                async_copy::start::<BYTES>(to, matrix.at(row, col).cast(), read);
            });
        }
    }

    /// What a lane hands to `ldmatrix`, for the 16 × 16 fragment at `[row, col]`.
    #[inline(always)]
    fn fragment(self, [row, col]: [usize; 2], lane: usize) -> SharedAddress {
        self.from(row, col).chunk(lane % 16, col % ROW_VALUES + lane / 16 * CHUNK_VALUES)
    }
}

impl<const ROWS: usize, const COLS: usize> Operand for Swizzled<ROWS, COLS> {
    const BYTES: usize = Self::BYTES;
    const IS_QUICK: bool = true;

    #[inline(always)]
    fn stride(cols: u32) -> u32 {
        layout::swizzled_stride(cols)
    }

    #[inline(always)]
    fn new(start: SharedAddress, _stride: u32) -> Self {
        Self(start)
    }

    #[inline(always)]
    unsafe fn fetch<T: Half, const THREADS: usize>(self, matrix: View<T>, t: usize) {
        if matrix.stride % CHUNK_VALUES as u32 == 0 {
            self.copy::<T, THREADS, 16>(matrix, t);
        } else {
            self.copy::<T, THREADS, 4>(matrix, t);
        }
    }

    #[inline(always)]
    unsafe fn load_a(self, corner: [usize; 2], lane: usize) -> [u32; 4] {
        mma::load_fragment(self.fragment(corner, lane))
    }

    #[inline(always)]
    unsafe fn load_b(self, corner: [usize; 2], lane: usize) -> [u32; 4] {
        mma::load_fragment_transposed(self.fragment(corner, lane))
    }
}
