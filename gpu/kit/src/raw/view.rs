//! A matrix in global memory, as one block or thread sees it.

use super::Stored;
use crate::gpu_only;

/// What lies below and to the right of a corner of a row-major matrix. That may be nothing: a tile
/// can hang over the edge.
///
/// Positions are counted in 32 bits, which take half the registers.
#[derive(Clone, Copy)]
pub struct View<T> {
    corner: *mut T,
    /// Elements from one row to the next.
    pub stride: u32,
    /// From the corner to the lower edge, and negative beyond it.
    pub rows: i32,
    /// The same for the right edge.
    pub cols: i32,
}

impl<T: Copy> View<T> {
    /// A whole matrix, whose sides are below 2³¹.
    #[inline(always)]
    pub fn new(first: *const T, rows: u32, cols: u32) -> Self {
        Self { corner: first as *mut T, stride: cols, rows: rows as i32, cols: cols as i32 }
    }

    /// For a matrix whose rows are padded to `stride` elements.
    #[inline(always)]
    pub fn with_stride(self, stride: u32) -> Self {
        Self { stride, ..self }
    }

    /// The view with its corner moved down and to the right.
    #[inline(always)]
    pub fn from(self, row: usize, col: usize) -> Self {
        let (rows, cols) = (self.rows - row as i32, self.cols - col as i32);
        Self { corner: self.at(row, col), stride: self.stride, rows, cols }
    }

    /// Whether this element lies inside the matrix.
    #[inline(always)]
    pub fn has(self, row: usize, col: usize) -> bool {
        ((row as i32) < self.rows) & ((col as i32) < self.cols)
    }

    /// Where this element is, or would be.
    #[inline(always)]
    pub fn at(self, row: usize, col: usize) -> *mut T {
        self.corner.wrapping_add(row as u32 as usize * self.stride as usize).wrapping_add(col)
    }

    /// Zero outside the matrix.
    ///
    /// # Safety
    /// The matrix exists, and nobody is writing this element.
    #[inline(always)]
    pub unsafe fn get(self, row: usize, col: usize) -> T
    where
        T: Stored,
    {
        if self.has(row, col) {
            *self.at(row, col)
        } else {
            T::from_bits(0)
        }
    }

    /// As [`Self::get`], for what is read only once: it is the first to leave the caches, and so
    /// pushes nothing else out.
    ///
    /// # Safety
    /// As for [`Self::get`].
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn get_once(self, row: usize, col: usize) -> T
    where
        T: Stored,
    {
        let mut bits = 0;
        if self.has(row, col) {
            core::arch::asm!(
                "ld.global.cs.b{} {}, [{}];",
                const 8 * core::mem::size_of::<T>(), out(reg32) bits, in(reg64) self.at(row, col),
                options(pure, readonly),
            );
        }
        T::from_bits(bits)
    }

    /// Does nothing outside the matrix.
    ///
    /// # Safety
    /// The matrix may be written, and nobody else touches this element.
    #[inline(always)]
    pub unsafe fn set(self, row: usize, col: usize, value: T) {
        if self.has(row, col) {
            *self.at(row, col) = value;
        }
    }
}
