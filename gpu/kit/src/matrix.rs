//! Inputs with rows and columns, and views that are checked once and then cost nothing.

use core::marker::PhantomData;
use core::ops::{Index, Range};

use bytemuck::Pod;

use crate::layout::Layout;
use crate::panic::{fail, outside};
use crate::vector::LoadVector;
use crate::Corner;

/// A row-major matrix that no thread writes. `a[(i, j)]` is row i, column j.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    /// Has `rows * cols` elements.
    values: &'a [T],
    rows: usize,
    cols: usize,
}

impl<'a, T: Copy> Matrix<'a, T> {
    /// Panics unless there are `rows * cols` values.
    #[inline(always)]
    #[track_caller]
    pub fn new(values: &'a [T], rows: usize, cols: usize) -> Self {
        if rows.checked_mul(cols) != Some(values.len()) {
            fail("a matrix of # × # was given # elements", [rows, cols, values.len(), 0]);
        }
        Self { values, rows, cols }
    }

    /// How many it has.
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// How many it has.
    #[inline(always)]
    pub fn cols(self) -> usize {
        self.cols
    }

    /// None past an edge, so that `a.get(i, j).unwrap_or(0.0)` pads the matrix with zeros.
    #[inline(always)]
    pub fn get(self, i: usize, j: usize) -> Option<T> {
        if i < self.rows && j < self.cols {
            // SAFETY: both are in range.
            Some(unsafe { *self.at(i, j) })
        } else {
            None
        }
    }

    /// `N` neighbours in row i from column j on, as [`LoadVector`] loads them, with zeros past an edge.
    #[inline(always)]
    pub fn load_vector<const N: usize>(self, (i, j): (usize, usize)) -> [T; N]
    where
        T: Pod,
    {
        let len = if i < self.rows { self.cols } else { 0 };
        let first = if i < self.rows { i * self.cols } else { 0 };
        // SAFETY: that is a whole row, or nothing.
        unsafe { self.values.get_unchecked(first..first + len) }.load_vector(j)
    }

    /// The matrix from this element on, to fill a tile with.
    #[inline(always)]
    pub fn tile_at(self, (i, j): (usize, usize)) -> Corner<'a, T> {
        let first = self.values.as_ptr().wrapping_add(i.wrapping_mul(self.cols)).wrapping_add(j);
        // SAFETY: so the matrix lies.
        unsafe {
            Corner::new(
                self.values.as_ptr(),
                first,
                [i, j],
                Layout::row_major([self.rows, self.cols]),
            )
        }
    }

    /// Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, i: usize) -> Line<'a, T> {
        if i >= self.rows {
            fail("there is no row # in a matrix of # × #", [i, self.rows, self.cols, 0]);
        }
        Line { first: self.at(i, 0), step: 1, remaining: 0..self.cols, matrix: PhantomData }
    }

    /// Panics if there is no such column.
    #[inline(always)]
    #[track_caller]
    pub fn column(self, j: usize) -> Line<'a, T> {
        if j >= self.cols {
            fail("there is no column # in a matrix of # × #", [j, self.rows, self.cols, 0]);
        }
        Line { first: self.at(0, j), step: self.cols, remaining: 0..self.rows, matrix: PhantomData }
    }

    /// The `R` × `C` elements from row `top` and column `left`, unless some of them are past an edge.
    #[inline(always)]
    pub fn window<const R: usize, const C: usize>(
        self,
        top: usize,
        left: usize,
    ) -> Option<Window<'a, T, R, C>> {
        let fits = top <= self.rows.checked_sub(R)? && left <= self.cols.checked_sub(C)?;
        fits.then(|| Window { corner: self.at(top, left), step: self.cols, matrix: PhantomData })
    }

    #[inline(always)]
    fn at(self, i: usize, j: usize) -> *const T {
        self.values.as_ptr().wrapping_add(i * self.cols + j)
    }
}

impl<T: Copy> Index<(usize, usize)> for Matrix<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        if i >= self.rows || j >= self.cols {
            outside([i, j, self.rows, self.cols]);
        }
        // SAFETY: both are in range.
        unsafe { &*self.at(i, j) }
    }
}

/// The values of a row or a column, as an iterator.
#[derive(Clone)]
pub struct Line<'a, T> {
    /// Each of `remaining`, times `step`, leads from here to an element.
    first: *const T,
    step: usize,
    remaining: Range<usize>,
    matrix: PhantomData<&'a T>,
}

impl<'a, T: Copy> Line<'a, T> {
    /// # Safety
    /// There are `len` elements from `first` on, each `step` after the last, which nobody writes.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *const T, step: usize, len: usize) -> Self {
        Self { first, step, remaining: 0..len, matrix: PhantomData }
    }

    /// Like `zip`, but panics unless the two are equally long.
    ///
    /// So one counter serves both. A second way out of a loop, which is also what a bounds check is,
    /// stops the compiler from starting several loads at once.
    #[inline(always)]
    #[track_caller]
    pub fn pairs<U: Copy + 'a>(self, other: Line<'a, U>) -> impl Iterator<Item = (T, U)> + 'a {
        if self.len() != other.len() {
            fail("cannot pair # values with #", [self.len(), other.len(), 0, 0]);
        }
        let next = (self.at(self.remaining.start), other.at(other.remaining.start));
        Pairs { next, steps: (self.step, other.step), left: self.len() }
    }

    #[inline(always)]
    fn at(&self, n: usize) -> *const T {
        self.first.wrapping_add(n * self.step)
    }

    /// # Safety
    /// `n` is one of `remaining`, or was until now.
    #[inline(always)]
    unsafe fn read(&self, n: usize) -> T {
        *self.first.add(n * self.step)
    }
}

impl<T: Copy> Iterator for Line<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        // SAFETY: it has just come out of `remaining`.
        self.remaining.next().map(|n| unsafe { self.read(n) })
    }

    #[inline(always)]
    fn nth(&mut self, skipped: usize) -> Option<T> {
        // SAFETY: as in `next`.
        self.remaining.nth(skipped).map(|n| unsafe { self.read(n) })
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl<T: Copy> ExactSizeIterator for Line<'_, T> {}

/// What is left of two equally long [`Line`]s.
struct Pairs<T, U> {
    next: (*const T, *const U),
    steps: (usize, usize),
    left: usize,
}

impl<T: Copy, U: Copy> Pairs<T, U> {
    /// # Safety
    /// One is left.
    #[inline(always)]
    unsafe fn take_one(&mut self) -> (T, U) {
        let (first, second) = self.next;
        self.next = (first.wrapping_add(self.steps.0), second.wrapping_add(self.steps.1));
        self.left -= 1;
        (*first, *second)
    }
}

impl<T: Copy, U: Copy> Iterator for Pairs<T, U> {
    type Item = (T, U);

    #[inline(always)]
    fn next(&mut self) -> Option<(T, U)> {
        // SAFETY: one is left.
        (self.left > 0).then(|| unsafe { self.take_one() })
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    /// Unrolls as the compiler would. But that keeps the indices for the odd pairs at the end, and
    /// then has too few registers to start all of a round's loads before it waits for the first.
    #[inline(always)]
    fn fold<Sum, Add: FnMut(Sum, (T, U)) -> Sum>(mut self, mut sum: Sum, mut add: Add) -> Sum {
        while self.left >= 4 {
            // SAFETY: four are left.
            let [w, x, y, z] =
                unsafe { [self.take_one(), self.take_one(), self.take_one(), self.take_one()] };
            sum = add(sum, w);
            sum = add(sum, x);
            sum = add(sum, y);
            sum = add(sum, z);
        }
        for _ in 0..3 {
            if let Some(pair) = self.next() {
                sum = add(sum, pair);
            }
        }
        sum
    }
}

/// Part of a matrix that is known to lie inside it. Its sides are constants, so in a loop over them
/// the compiler drops the checks.
#[derive(Clone, Copy)]
pub struct Window<'a, T, const R: usize, const C: usize> {
    corner: *const T,
    step: usize,
    matrix: PhantomData<&'a T>,
}

impl<T, const R: usize, const C: usize> Index<(usize, usize)> for Window<'_, T, R, C> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        if i >= R || j >= C {
            outside([i, j, R, C]);
        }
        // SAFETY: `Matrix::window` found all of it inside the matrix.
        unsafe { &*self.corner.add(i * self.step + j) }
    }
}
