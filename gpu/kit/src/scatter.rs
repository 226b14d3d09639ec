//! An output whose owners follow from the data, as in a sort or a compaction.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::panic::fail;
use crate::raw;

/// A vector to which any thread may store, and from which none can load.
///
/// Each element may be stored once in a launch. No type can say that, so the simulator reports a
/// second store as a `race`. On a GPU the element then has bytes of either value, which still make
/// a valid `Pod`, and nothing else is harmed.
///
/// ```
/// # use kit::prelude::*;
/// #[kernel]
/// pub fn permute(keys: &[u8], places: &[u32], sorted: Scatter<u8>) {
///     if let Some(&key) = keys.get(global_idx().x) {
///         sorted.store(places[global_idx().x] as usize, key);
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Scatter<'a, T> {
    first: *mut T,
    len: usize,
    kernel: PhantomData<&'a ()>,
}

impl<T: Pod> Scatter<'_, T> {
    /// # Safety
    /// There are `len` elements in global memory, which the launch reaches in no other way.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut T, len: usize) -> Self {
        Self { first, len, kernel: PhantomData }
    }

    /// That of the whole vector.
    #[inline(always)]
    #[allow(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Panics if there is no such element.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, i: usize, value: T) {
        if i >= self.len {
            fail("index out of bounds: the len is # but the index is #", [self.len, i, 0, 0]);
        }
        // SAFETY: it is in range, and no reference to it exists.
        unsafe { raw::scatter(self.first.add(i), value) }
    }
}
