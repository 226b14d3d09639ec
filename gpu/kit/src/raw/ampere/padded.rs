//! A tile of f32, row after row.

use super::{async_copy, SharedAddress};
use crate::raw::{layout, View};

/// A tile of f32. `PADDING` floats after each row move the next one to other banks, so that a column
/// can be read or written without conflicts.
#[derive(Clone, Copy)]
pub struct Padded<const ROWS: usize, const COLS: usize, const PADDING: usize>(pub SharedAddress);

impl<const ROWS: usize, const COLS: usize, const PADDING: usize> Padded<ROWS, COLS, PADDING> {
    /// What it takes of shared memory.
    pub const BYTES: usize = layout::padded_bytes(ROWS, COLS, PADDING);

    /// Where this element is.
    #[inline(always)]
    pub fn at(self, row: usize, col: usize) -> SharedAddress {
        self.0.plus((row * (COLS + PADDING) + col) * 4)
    }

    /// The tile with its corner moved. Constant distances from there cost no instructions.
    #[inline(always)]
    pub fn from(self, row: usize, col: usize) -> Self {
        Self(self.at(row, col))
    }

    /// Starts thread `t`'s share of copying the corner of `matrix` here, `WIDTH` floats at a time.
    /// What the matrix lacks becomes zero.
    ///
    /// # Safety
    /// All `THREADS` call this, and nothing touches the tile until the copies have been waited for.
    /// `WIDTH` is 1, or it is 4 and each row of the matrix starts and ends on 16 bytes.
    #[inline(always)]
    pub unsafe fn fetch<const THREADS: usize, const WIDTH: usize>(
        self,
        matrix: View<f32>,
        t: usize,
    ) {
        let across = THREADS.min(COLS / WIDTH);
        let (row, col) = (t / across, t % across * WIDTH);
        let (own, matrix) = (self.from(row, col), matrix.from(row, col));
        for down in 0..ROWS * across / THREADS {
            for along in 0..COLS / WIDTH / across {
                let (row, col) = (down * THREADS / across, along * across * WIDTH);
                copy::<WIDTH>(own.at(row, col), matrix, row, col);
            }
        }
    }

    /// As [`Self::fetch`], but each column of the matrix becomes a row of the tile.
    ///
    /// # Safety
    /// As for [`Self::fetch`].
    #[inline(always)]
    pub unsafe fn fetch_transposed<const THREADS: usize>(self, matrix: View<f32>, t: usize) {
        // 8 threads take 8 neighbours, which make one sector of global memory.
        let (own, matrix) = (self.from(t % 8, t / 8), matrix.from(t / 8, t % 8));
        for down in 0..COLS * 8 / THREADS {
            for along in 0..ROWS / 8 {
                let (row, col) = (down * THREADS / 8, along * 8);
                copy::<1>(own.at(col, row), matrix, row, col);
            }
        }
    }
}

#[inline(always)]
unsafe fn copy<const WIDTH: usize>(to: SharedAddress, matrix: View<f32>, row: usize, col: usize) {
    let read = if matrix.has(row, col) { WIDTH as u32 * 4 } else { 0 };
    match WIDTH {
        1 => async_copy::start::<4>(to, matrix.at(row, col).cast(), read),
        _ => async_copy::start::<16>(to, matrix.at(row, col).cast(), read),
    }
}
