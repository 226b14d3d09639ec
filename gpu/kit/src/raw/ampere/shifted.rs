//! A tile of 16-bit values from a matrix whose rows start anywhere.
//!
//! ```text
//! global  |. . . a a a a a|a a a a a a a a|a a a . . . . .|    one row's share, in 16-byte chunks
//! shared  |. . . a a a a a|a a a a a a a a|a a a . . . . .|    the same chunks: the row keeps its shift
//! ```
//!
//! A background copy cannot move a lone 16-bit value, and `ldmatrix` cannot start at one. So whole
//! chunks are copied, one more than a row needs, and the lanes pick out their values one by one.

use super::mma::Operand;
use super::{async_copy, SharedAddress};
use crate::raw::layout::{self, CHUNK_VALUES};
use crate::raw::{Half, View};

/// A tile of 16-bit values whose rows may start anywhere in the matrix. It is slower than `Swizzled`.
#[derive(Clone, Copy)]
pub struct Shifted<const ROWS: usize, const COLS: usize> {
    start: SharedAddress,
    /// That of the matrix, which decides the shifts. They repeat every 8 rows.
    stride: u32,
}

impl<const ROWS: usize, const COLS: usize> Shifted<ROWS, COLS> {
    const ROW_BYTES: usize = layout::shifted_bytes(1, COLS);

    #[inline(always)]
    fn shift(self, row: usize) -> usize {
        (row as u32).wrapping_mul(self.stride) as usize % CHUNK_VALUES
    }

    /// A lane's own element of the 8 × 8 square at `[top, left]`, both multiples of 8.
    #[inline(always)]
    fn at(self, [top, left]: [usize; 2], [row, col]: [usize; 2]) -> SharedAddress {
        let own = self.start.plus(row * Self::ROW_BYTES + (self.shift(row) + col) * 2);
        own.plus(top * Self::ROW_BYTES + left * 2)
    }

    /// Starts to copy one chunk from each of `passes` rows that lie `gap` apart, a multiple of 8.
    #[inline(always)]
    unsafe fn copy<T: Half>(
        self,
        matrix: View<T>,
        [row, chunk]: [usize; 2],
        passes: usize,
        gap: usize,
    ) {
        let (shift, matrix) = (self.shift(row), matrix.from(row, chunk * CHUNK_VALUES));
        let to = self.start.plus(row * Self::ROW_BYTES + chunk * 16);
        // What follows the end of a row is the next row, and must become zeros.
        let bytes = (matrix.cols + shift as i32).max(0).min(CHUNK_VALUES as i32) as u32 * 2;
        for pass in 0..passes {
            let read = if ((pass * gap) as i32) < matrix.rows { bytes } else { 0 };
            let from = matrix.at(pass * gap, 0).wrapping_sub(shift);
            async_copy::start::<16>(to.plus(pass * gap * Self::ROW_BYTES), from.cast(), read);
        }
    }
}

/// The matrix itself must start on 16 bytes, and each tile at a multiple of 8 rows and columns.
impl<const ROWS: usize, const COLS: usize> Operand for Shifted<ROWS, COLS> {
    const BYTES: usize = layout::shifted_bytes(ROWS, COLS);
    const IS_QUICK: bool = false;

    #[inline(always)]
    fn stride(cols: u32) -> u32 {
        cols
    }

    #[inline(always)]
    fn new(start: SharedAddress, stride: u32) -> Self {
        Self { start, stride }
    }

    #[inline(always)]
    unsafe fn fetch<T: Half, const THREADS: usize>(self, matrix: View<T>, t: usize) {
        let across = COLS / CHUNK_VALUES;
        self.copy(matrix, [t / across, t % across], ROWS * across / THREADS, THREADS / across);
        if t < ROWS {
            self.copy(matrix, [t, across], 1, 0);
        }
    }

    #[inline(always)]
    unsafe fn load_a(self, [top, left]: [usize; 2], lane: usize) -> [u32; 4] {
        let mut fragment = [0; 4];
        for square in 0..4 {
            let corner = [top + square % 2 * 8, left + square / 2 * 8];
            let first = self.at(corner, [lane / 4, lane % 4 * 2]);
            fragment[square] = first.load_pair(first.plus(2));
        }
        fragment
    }

    #[inline(always)]
    unsafe fn load_b(self, [top, left]: [usize; 2], lane: usize) -> [u32; 4] {
        let mut fragment = [0; 4];
        for square in 0..4 {
            let corner = [top + square % 2 * 8, left + square / 2 * 8];
            let own = |below: usize| self.at(corner, [lane % 4 * 2 + below, lane / 4]);
            fragment[square] = own(0).load_pair(own(1));
        }
        fragment
    }
}
