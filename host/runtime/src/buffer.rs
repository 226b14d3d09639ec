//! Typed arrays on a device, and views of their parts.
//!
//! They are borrowed as slices are: many may read, or one may write.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, Range, RangeBounds};

use bytemuck::Pod;
use ndarray::{Array, Dimension, IntoDimension, IxDyn, RemoveAxis};

use crate::error::{Error, Result};
use crate::memory::AnyBuffer;
use crate::units::shape_text;

/// A row-major array that stays on its device. `D` is its number of axes, as in ndarray: `Ix1`, `Ix2`
/// and so on. Its methods are those of [`BufferRef`].
///
/// It may be dropped at any time. Its memory is used again only after the kernels that were given it.
pub struct Buffer<T, D>(BufferRef<T, D, [(); 0]>);

/// Part of a buffer, to read.
pub struct View<'a, T, D>(BufferRef<T, D, [(); 0]>, PhantomData<&'a T>);

/// Part of a buffer, to read or write.
pub struct ViewMut<'a, T, D>(BufferRef<T, D, [(); 0]>, PhantomData<&'a mut T>);

/// What `&` makes of a [`Buffer`], a [`View`] or a [`ViewMut`], as `[T]` is to a `Vec<T>`. Functions
/// take `&BufferRef<T, D>` for an input, and `&mut BufferRef<T, D>` for an output.
///
/// An output cannot be an input too:
///
/// ```compile_fail,E0502
/// let device = warplab_runtime::Device::simulator();
/// let mut a = device.zeros::<f32, _>([4, 4]).unwrap();
/// device.copy(&a.rows(..2), &mut a.rows_mut(1..3));
/// ```
///
/// Nor can a view be swapped out of its borrow, since this type has no size:
///
/// ```compile_fail,E0277
/// let device = warplab_runtime::Device::simulator();
/// let [mut a, mut b] = [(); 2].map(|()| device.zeros::<f32, _>([4, 4]).unwrap());
/// std::mem::swap(&mut *a.rows_mut(..2), &mut *b);
/// ```
pub struct BufferRef<T, D, Unsized: ?Sized = [()]> {
    any: AnyBuffer,
    types: PhantomData<fn() -> (T, D)>,
    _unsized: Unsized,
}

fn typed<T, D>(any: AnyBuffer) -> BufferRef<T, D, [(); 0]> {
    BufferRef { any, types: PhantomData, _unsized: [] }
}

impl<T, D> Buffer<T, D> {
    pub(crate) fn new(any: AnyBuffer) -> Self {
        Self(typed(any))
    }
}

impl<T, D> View<'_, T, D> {
    fn new(any: AnyBuffer) -> Self {
        Self(typed(any), PhantomData)
    }
}

impl<T, D> ViewMut<'_, T, D> {
    pub(crate) fn new(any: AnyBuffer) -> Self {
        Self(typed(any), PhantomData)
    }
}

impl<T: Pod, D: Dimension> BufferRef<T, D> {
    /// Outermost first.
    pub fn shape(&self) -> &[usize] {
        self.any.shape()
    }

    /// The same as a tuple: `let (rows, cols) = a.dim();`.
    pub fn dim(&self) -> D::Pattern {
        self.raw_dim().into_pattern()
    }

    /// The same for making another buffer: `device.zeros(a.raw_dim())`.
    pub fn raw_dim(&self) -> D {
        D::from_dimension(&self.any.region.shape).expect("a buffer has as many axes as its type")
    }

    /// In elements.
    pub fn len(&self) -> usize {
        self.any.len()
    }

    /// Whether a side is zero.
    pub fn is_empty(&self) -> bool {
        self.any.is_empty()
    }

    /// Waits for the work that writes it, and copies it to the host.
    ///
    /// # Errors
    /// [`Error::Fault`] if a kernel has failed on a GPU, or if the simulator knows that nothing has
    /// written some of it.
    pub fn download(&self) -> Result<Array<T, D>> {
        Ok(Array::from_shape_vec(self.raw_dim(), self.to_vec()?).expect("it has this shape"))
    }

    /// The same, row after row.
    ///
    /// # Errors
    /// As for [`download`](Self::download).
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.any.to_vec()
    }

    /// The same, into memory that is there already.
    ///
    /// # Errors
    /// As for [`download`](Self::download), and if the lengths differ.
    pub fn download_into(&self, values: &mut [T]) -> Result<()> {
        self.any.read(bytemuck::cast_slice_mut(values))?;
        self.any.check_written()
    }

    /// These places along the first axis: rows of a matrix, elements of a vector, or some of a batch.
    ///
    /// # Panics
    /// As slicing does, if the range is not inside it.
    #[track_caller]
    pub fn rows(&self, range: impl RangeBounds<usize>) -> View<'_, T, D> {
        View::new(self.some_rows(range))
    }

    /// As [`rows`](Self::rows), to write.
    #[track_caller]
    pub fn rows_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T, D> {
        ViewMut::new(self.some_rows(range))
    }

    /// The rows before this one, and the rest.
    ///
    /// # Panics
    /// If there are fewer rows.
    #[track_caller]
    pub fn split_at_mut(&mut self, row: usize) -> (ViewMut<'_, T, D>, ViewMut<'_, T, D>) {
        (ViewMut::new(self.some_rows(..row)), ViewMut::new(self.some_rows(row..)))
    }

    /// The same elements in another shape, such as a batch of matrices as one tall matrix.
    ///
    /// # Errors
    /// If that has another number of elements.
    pub fn reshape<S: IntoDimension>(&self, shape: S) -> Result<View<'_, T, S::Dim>> {
        self.reshaped(shape).map(View::new)
    }

    /// As [`reshape`](Self::reshape), to write.
    ///
    /// # Errors
    /// The same.
    pub fn reshape_mut<S: IntoDimension>(&mut self, shape: S) -> Result<ViewMut<'_, T, S::Dim>> {
        self.reshaped(shape).map(ViewMut::new)
    }

    /// For an [`Arg`](crate::raw::Arg) that is only read.
    pub fn as_any(&self) -> AnyBuffer {
        AnyBuffer { is_writable: false, ..self.any.clone() }
    }

    /// For one that may be written.
    pub fn as_any_mut(&mut self) -> AnyBuffer {
        self.any.clone()
    }

    /// On its device, for cust or cudarc. The runtime does not know what those do with it.
    pub fn address(&self) -> u64 {
        self.any.region.address
    }

    #[track_caller]
    fn some_rows(&self, range: impl RangeBounds<usize>) -> AnyBuffer {
        let [all, ref inner @ ..] = *self.shape() else { panic!("a single value has no rows") };
        let Range { start, end } = bounded(range, all);
        assert!(start <= end && end <= all, "a buffer of {all} rows has no rows {start}..{end}");
        let mut shape = self.any.region.shape.clone();
        shape[0] = end - start;
        self.any.part(start * inner.iter().product::<usize>(), shape)
    }

    fn reshaped(&self, shape: impl IntoDimension) -> Result<AnyBuffer> {
        let shape = shape.into_dimension().into_dyn();
        if shape.size_checked() != Some(self.len()) {
            let [from, to] = [self.shape(), shape.slice()].map(shape_text);
            return Err(Error::Invalid(format!("a buffer of {from} cannot be seen as {to}")));
        }
        Ok(self.any.part(0, shape))
    }
}

impl<T: Pod, D: RemoveAxis> BufferRef<T, D> {
    /// One place along the first axis, without that axis: a matrix of a batch, or a row of a matrix.
    ///
    /// # Panics
    /// If there is no such place.
    #[track_caller]
    pub fn at(&self, index: usize) -> View<'_, T, D::Smaller> {
        View::new(self.one_row(index))
    }

    /// As [`at`](Self::at), to write.
    #[track_caller]
    pub fn at_mut(&mut self, index: usize) -> ViewMut<'_, T, D::Smaller> {
        ViewMut::new(self.one_row(index))
    }

    #[track_caller]
    fn one_row(&self, index: usize) -> AnyBuffer {
        let row = self.some_rows(index..=index);
        row.part(0, IxDyn(&row.shape()[1..]))
    }
}

fn bounded(range: impl RangeBounds<usize>, all: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => all,
    };
    start..end
}

macro_rules! borrowed_as_ref {
    ($($type:ty $(, $mutable:ident)?;)*) => {$(
        impl<T, D> Deref for $type {
            type Target = BufferRef<T, D>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        $(impl<T, D> $mutable for $type {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        })?

        impl<T, D> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.any.fmt(f)
            }
        }
    )*};
}

borrowed_as_ref! {
    Buffer<T, D>, DerefMut;
    View<'_, T, D>;
    ViewMut<'_, T, D>, DerefMut;
}

impl<T, D> fmt::Debug for BufferRef<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.any.fmt(f)
    }
}
