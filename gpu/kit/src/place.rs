//! Where a tile lies in shared memory.

use core::mem::{align_of, size_of};

use crate::raw::ampere::SharedAddress;

/// Somewhere in shared memory, as ordinary code takes it and as the copy instructions do.
#[derive(Clone, Copy)]
pub struct Place {
    pub(crate) pointer: *mut u8,
    pub(crate) address: SharedAddress,
}

impl Place {
    /// # Safety
    /// It points into shared memory.
    #[inline(always)]
    pub(crate) unsafe fn of(pointer: *mut u8) -> Self {
        Self { pointer, address: SharedAddress::of(pointer) }
    }

    #[inline(always)]
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self { pointer: self.pointer.wrapping_add(bytes), address: self.address.plus(bytes) }
    }

    /// That of a `#[repr(C)]` struct's next field. `end` is where the last one ended.
    #[inline(always)]
    pub(crate) fn field<Field>(self, end: &mut usize) -> Self {
        let start = (*end + align_of::<Field>() - 1) / align_of::<Field>() * align_of::<Field>();
        *end = start + size_of::<Field>();
        self.plus(start)
    }
}
