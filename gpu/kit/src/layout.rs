//! Where a tensor's elements lie in memory. Launchers use this too, so both sides judge alike.

use crate::panic::fail;

/// `for axis in 0..rank`, written out. rust-cuda leaves a loop rolled if it has a second way out, and
/// the sides would then lie on the stack.
macro_rules! for_axes {
    ($axis:ident in $rank:expr => $body:block) => {
        $crate::unrolled!(@each $axis, $rank, $body, 0 1 2 3);
    };
}
pub(crate) use for_axes;

/// The element at an index lies each coordinate times its stride from the first.
#[derive(Clone, Copy)]
pub struct Layout<const R: usize> {
    /// The side along each axis.
    pub shape: [usize; R],
    /// In elements.
    pub strides: [usize; R],
}

impl<const R: usize> Layout<R> {
    const HAS_A_RANK: () = assert!(R >= 1 && R <= 4, "a tensor has from 1 to 4 axes");

    /// With no gaps.
    #[inline(always)]
    pub fn row_major(shape: [usize; R]) -> Self {
        let mut strides = [1_usize; R];
        for_axes!(axis in R => {
            for_axes!(later in R => {
                if later > axis {
                    strides[axis] = strides[axis].wrapping_mul(shape[later]);
                }
            });
        });
        Self { shape, strides }
    }

    /// The same. Panics unless that makes `len` elements.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn filling(shape: [usize; R], len: usize) -> Self {
        let () = Self::HAS_A_RANK;
        // With no gaps the span is this product, which takes a launch far less time to check.
        let (mut count, mut has_overflowed) = (1_usize, false);
        for_axes!(axis in R => {
            let (product, overflows) = count.overflowing_mul(shape[axis]);
            (count, has_overflowed) = (product, has_overflowed | overflows);
        });
        if (count > len) | (has_overflowed & !Shape(shape).is_empty()) {
            reaches_past(len);
        }
        if count != len {
            fail("a tensor of # elements was given #", [count, len, 0, 0]);
        }
        Self::row_major(shape)
    }

    /// Panics unless every element is among the first `len`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn within(self, len: usize) -> Self {
        let () = Self::HAS_A_RANK;
        if !matches!(self.span(), Some(span) if span <= len) {
            reaches_past(len);
        }
        self
    }

    /// How many elements there are from the first to the last, with the gaps. None if that overflows.
    #[inline(always)]
    pub fn span(self) -> Option<usize> {
        if Shape(self.shape).is_empty() {
            return Some(0);
        }
        let mut span = 1_usize;
        for_axes!(axis in R => {
            span = span.checked_add((self.shape[axis] - 1).checked_mul(self.strides[axis])?)?;
        });
        Some(span)
    }

    /// Whether each stride steps over all that the smaller ones reach, so that no two indices lead
    /// to one element. Its [`span`](Self::span) must not overflow.
    #[inline(always)]
    pub fn is_one_to_one(self) -> bool {
        let Self { shape, strides } = self;
        if Shape(shape).is_empty() {
            return true;
        }
        let mut is_apart = true;
        for_axes!(axis in R => {
            let mut reach = 0;
            for_axes!(other in R => {
                if other != axis && strides[other] <= strides[axis] {
                    reach += (shape[other] - 1) * strides[other];
                }
            });
            is_apart &= shape[axis] == 1 || strides[axis] > reach;
        });
        is_apart
    }

    #[inline(always)]
    pub(crate) fn contains(self, index: [usize; R]) -> bool {
        (0..R).fold(true, |inside, axis| inside & (index[axis] < self.shape[axis]))
    }

    /// Panics unless it [`contains`](Self::contains) the index.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn require(self, index: [usize; R]) {
        for_axes!(axis in R => {
            if index[axis] >= self.shape[axis] {
                let numbers = [axis, self.shape[axis], index[axis], 0];
                fail("index out of bounds: axis # has a side of # but the index is #", numbers);
            }
        });
    }

    /// How many elements its row has from this one on, which is none past any edge.
    #[inline(always)]
    pub(crate) fn rest_of_row(self, index: [usize; R]) -> usize {
        if self.contains(index) {
            self.shape[R - 1] - index[R - 1]
        } else {
            0
        }
    }

    #[inline(always)]
    pub(crate) fn offset(self, index: [usize; R]) -> usize {
        (0..R).fold(0, |sum, axis| sum.wrapping_add(index[axis].wrapping_mul(self.strides[axis])))
    }
}

#[inline(always)]
#[track_caller]
fn reaches_past(len: usize) -> ! {
    fail("a tensor reaches past the # elements that it was given", [len, 0, 0, 0])
}

/// What a parameter's name stands for in the sides of another, as in `#[shape(a.rows())]`.
#[derive(Clone, Copy)]
pub struct Shape<const R: usize>(pub [usize; R]);

#[allow(missing_docs, clippy::len_without_is_empty)]
impl<const R: usize> Shape<R> {
    #[inline(always)]
    pub const fn shape(self) -> [usize; R] {
        self.0
    }

    #[inline(always)]
    pub const fn len(self) -> usize {
        let (mut len, mut axis) = (1_usize, 0);
        while axis < R {
            len = len.wrapping_mul(self.0[axis]);
            axis += 1;
        }
        len
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        (0..R).fold(false, |is_empty, axis| is_empty | (self.0[axis] == 0))
    }
}

#[allow(missing_docs)]
impl Shape<2> {
    #[inline(always)]
    pub const fn rows(self) -> usize {
        self.0[0]
    }

    #[inline(always)]
    pub const fn cols(self) -> usize {
        self.0[1]
    }
}

/// An index into a tensor of `R` axes: `[b, i, j]`, `(b, i, j)`, or with one axis a bare `i`.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "`{Self}` is no index into a tensor of {R} axes",
        label = "give one `usize` for each axis"
    )
)]
pub trait Coordinates<const R: usize> {
    /// One for each axis.
    fn to_array(self) -> [usize; R];
}

macro_rules! coordinates {
    ($([$($generics:tt)*] $rank:tt: $type:ty, $pattern:pat => $array:expr;)*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<$($generics)*> Coordinates<$rank> for $type {
            #[inline(always)]
            fn to_array(self) -> [usize; $rank] {
                let $pattern = self;
                $array
            }
        }
    )*};
}

coordinates! {
    [const R: usize] R: [usize; R], array => array;
    [] 1: usize, i => [i];
    [] 2: (usize, usize), (i, j) => [i, j];
    [] 3: (usize, usize, usize), (b, i, j) => [b, i, j];
    [] 4: (usize, usize, usize, usize), (b, h, i, j) => [b, h, i, j];
}
