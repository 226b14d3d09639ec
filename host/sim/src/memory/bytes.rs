//! The bytes of an array, which are copied only when one of those who share them writes.

use std::ops::Deref;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use memmap2::MmapMut;

/// Of the host's memory.
pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;
const CACHE_LINE: usize = 64;

/// Bytes that several may read, such as the host's own copy of an input.
pub type Loan = bytes::Bytes;

/// They are aligned, so that a row of them costs no more cache lines than it has to.
pub enum Bytes {
    Heap(BytesMut),
    Mapped(MmapMut),
    /// With the mapping that they lie in, if that can be taken back.
    Shared(Loan, Option<Arc<MmapMut>>),
}

struct SharedMapping(Arc<MmapMut>);

impl AsRef<[u8]> for SharedMapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Bytes {
    /// The system finds room for them only when they are touched.
    pub fn zeros(length: usize) -> Self {
        if let Some(Ok(mapping)) = (length >= HUGE_PAGE).then(|| MmapMut::map_anon(length)) {
            return Self::Mapped(mapping);
        }
        let alignment = if length < 16 * PAGE { CACHE_LINE } else { PAGE };
        let mut bytes = BytesMut::zeroed(length + alignment);
        bytes.advance(bytes.as_ptr().addr().wrapping_neg() % alignment);
        bytes.truncate(length);
        Self::Heap(bytes)
    }

    /// The same, if all of them are going to be written.
    pub fn to_be_filled(length: usize) -> Self {
        let bytes = Self::zeros(length);
        bytes.prefer_huge_pages();
        bytes
    }

    /// Filling them is then ten times as quick, but one byte takes the room of 512 pages.
    pub fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        if let Self::Mapped(mapping) = self {
            // Only advice: where huge pages are switched off, small ones do.
            _ = mapping.advise(memmap2::Advice::HugePage);
        }
    }

    pub fn copy_of(original: &[u8]) -> Self {
        let mut copy = Self::to_be_filled(original.len());
        copy.make_mut().copy_from_slice(original);
        copy
    }

    /// From now on, a clone costs nothing.
    pub fn share(&mut self) -> &Loan {
        *self = match std::mem::take(self) {
            Self::Heap(bytes) => Self::Shared(bytes.freeze(), None),
            Self::Mapped(mapping) => Self::sharing(Arc::new(mapping)),
            shared => shared,
        };
        let Self::Shared(loan, _) = self else { unreachable!("they have just been shared") };
        loan
    }

    /// Says whether they can now be written, which they cannot while another has them.
    pub fn try_take_back(&mut self) -> bool {
        *self = match std::mem::take(self) {
            Self::Shared(loan, None) => {
                loan.try_into_mut().map_or_else(|loan| Self::Shared(loan, None), Self::Heap)
            }
            Self::Shared(loan, Some(mapping)) => {
                drop(loan);
                Arc::try_unwrap(mapping).map_or_else(Self::sharing, Self::Mapped)
            }
            own => own,
        };
        !matches!(self, Self::Shared(..))
    }

    fn sharing(mapping: Arc<MmapMut>) -> Self {
        Self::Shared(Loan::from_owner(SharedMapping(mapping.clone())), Some(mapping))
    }

    #[inline(always)]
    pub fn make_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(mapping) => mapping,
            Self::Shared(..) => self.take_back_or_copy(),
        }
    }

    #[cold]
    #[inline(never)]
    fn take_back_or_copy(&mut self) -> &mut [u8] {
        if !self.try_take_back() {
            *self = Self::copy_of(self);
        }
        self.make_mut()
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        match self {
            Self::Shared(loan, mapping) => Self::Shared(loan.clone(), mapping.clone()),
            own => Self::copy_of(own),
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Heap(BytesMut::new())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(mapping) => mapping,
            Self::Shared(loan, _) => loan,
        }
    }
}
