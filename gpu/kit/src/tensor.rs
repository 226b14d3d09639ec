//! Inputs of up to four axes, with any strides.

use core::marker::PhantomData;
use core::ops::Index;

use bytemuck::Pod;

use crate::layout::{for_axes, Coordinates, Layout, Shape};
use crate::matrix::Line;
use crate::panic::fail;
use crate::vector;
use crate::Corner;

/// An array of `R` axes, from 1 to 4, that no thread writes. It is row-major unless it has
/// `#[strides]`, which count elements. A stride of 0 broadcasts.
///
/// ```
/// # use kit::prelude::*;
/// #[kernel]
/// pub fn batched_product(
///     #[shape(batch, m, k)] a: Tensor<f32, 3>,
///     #[shape(batch, k, n)] b: Tensor<f32, 3>,
///     #[shape(batch, m, n)] mut c: TensorOutput<f32, 3>,
///     batch: usize, m: usize, n: usize, k: usize,
/// ) {
///     c.fill(|[z, i, j]| a.at(z).row(i).pairs(b.at(z).column(j)).map(|(a, b)| a * b).sum());
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Tensor<'a, T, const R: usize> {
    /// Each index in `layout` leads from here to an element.
    first: *const T,
    layout: Layout<R>,
    values: PhantomData<&'a [T]>,
}

impl<'a, T: Copy, const R: usize> Tensor<'a, T, R> {
    /// Row-major. Panics unless the values are as many as the shape says.
    #[inline(always)]
    #[track_caller]
    pub fn new(values: &'a [T], shape: [usize; R]) -> Self {
        let layout = Layout::filling(shape, values.len());
        Self { first: values.as_ptr(), layout, values: PhantomData }
    }

    /// Panics if it would reach past the values.
    #[inline(always)]
    #[track_caller]
    pub fn strided(values: &'a [T], shape: [usize; R], strides: [usize; R]) -> Self {
        let layout = Layout { shape, strides }.within(values.len());
        Self { first: values.as_ptr(), layout, values: PhantomData }
    }

    /// Its side along each axis.
    #[inline(always)]
    pub fn shape(self) -> [usize; R] {
        self.layout.shape
    }

    /// The product of its sides.
    #[inline(always)]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        Shape(self.layout.shape).len()
    }

    /// None past an edge.
    #[inline(always)]
    pub fn get(self, index: impl Coordinates<R>) -> Option<T> {
        let index = index.to_array();
        // SAFETY: it is in range.
        self.layout.contains(index).then(|| unsafe { *self.place(index) })
    }

    /// `N` neighbours along the last axis, as [`LoadVector`](crate::LoadVector) loads them.
    #[inline(always)]
    pub fn load_vector<const N: usize>(self, index: impl Coordinates<R>) -> [T; N]
    where
        T: Pod,
    {
        let (index, step) = (index.to_array(), self.layout.strides[R - 1]);
        // SAFETY: that many are in range.
        unsafe { vector::load(self.place(index), step, self.layout.rest_of_row(index)) }
    }

    /// The last two axes from this element on, to fill a tile with.
    /// A tensor of one axis is one row.
    #[inline(always)]
    pub fn tile_at(self, index: impl Coordinates<R>) -> Corner<'a, T> {
        let (index, Layout { shape, strides }) = (index.to_array(), self.layout);
        let (mut row, mut rows, mut row_stride, mut is_inside) = (0, 1, 0, true);
        for_axes!(axis in R => {
            if axis + 2 == R {
                (row, rows, row_stride) = (index[axis], shape[axis], strides[axis]);
            }
            is_inside &= axis + 2 >= R || index[axis] < shape[axis];
        });
        let layout = Layout {
            shape: [if is_inside { rows } else { 0 }, shape[R - 1]],
            strides: [row_stride, strides[R - 1]],
        };
        // SAFETY: so that matrix of the tensor lies, or it is empty.
        unsafe { Corner::new(self.first, self.place(index), [row, index[R - 1]], layout) }
    }

    /// The same elements with two axes exchanged, which for a matrix is its transpose.
    #[inline(always)]
    #[track_caller]
    pub fn swap_axes(mut self, a: usize, b: usize) -> Self {
        if a.max(b) >= R {
            fail("there is no axis # in a tensor of # axes", [a.max(b), R, 0, 0]);
        }
        self.layout.shape.swap(a, b);
        self.layout.strides.swap(a, b);
        self
    }

    #[inline(always)]
    fn place(self, index: [usize; R]) -> *const T {
        self.first.wrapping_add(self.layout.offset(index))
    }
}

macro_rules! without_the_first_axis {
    ($($rank:literal to $lower:literal),*) => {$(
        impl<'a, T: Copy> Tensor<'a, T, $rank> {
            /// The n-th along the first axis, such as one matrix of a batch. Panics if there is none.
            #[inline(always)]
            #[track_caller]
            pub fn at(self, n: usize) -> Tensor<'a, T, $lower> {
                let Layout { shape: [side, shape @ ..], strides: [stride, strides @ ..] } = self.layout;
                Layout { shape: [side], strides: [stride] }.require([n]);
                let first = self.first.wrapping_add(n.wrapping_mul(stride));
                Tensor { first, layout: Layout { shape, strides }, values: PhantomData }
            }
        }
    )*};
}
without_the_first_axis!(4 to 3, 3 to 2, 2 to 1);

impl<'a, T: Copy> Tensor<'a, T, 2> {
    /// Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, i: usize) -> Line<'a, T> {
        self.at(i).iter()
    }

    /// Panics if there is no such column.
    #[inline(always)]
    #[track_caller]
    pub fn column(self, j: usize) -> Line<'a, T> {
        self.swap_axes(0, 1).row(j)
    }
}

impl<'a, T: Copy> Tensor<'a, T, 1> {
    /// Its values, in order.
    #[inline(always)]
    pub fn iter(self) -> Line<'a, T> {
        // SAFETY: those are its elements.
        unsafe { Line::new(self.first, self.layout.strides[0], self.layout.shape[0]) }
    }
}

impl<T: Copy, I: Coordinates<R>, const R: usize> Index<I> for Tensor<'_, T, R> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        let index = index.to_array();
        self.layout.require(index);
        // SAFETY: it is in range.
        unsafe { &*self.place(index) }
    }
}
