//! The bytes of a region, which are copied only when one of those who share them writes.

use std::ops::Deref;

use bytes::{Buf, BytesMut};

/// Of the host's memory.
pub const PAGE: usize = 4096;
const CACHE_LINE: usize = 64;

/// Bytes that several may read, such as the host's own copy of an input.
pub type Loan = bytes::Bytes;

#[derive(Clone)]
pub enum Bytes {
    Own(BytesMut),
    Shared(Loan),
}

impl Bytes {
    /// The system finds room for them only when they are touched. They are aligned, so that a row
    /// of them costs no more cache lines than it has to, and a page no more pages.
    pub fn zeros(length: usize) -> Self {
        let alignment = if length < 16 * PAGE { CACHE_LINE } else { PAGE };
        let mut bytes = BytesMut::zeroed(length + alignment);
        bytes.advance(bytes.as_ptr().addr().wrapping_neg() % alignment);
        bytes.truncate(length);
        Self::Own(bytes)
    }

    pub fn copy_of(original: &[u8]) -> Self {
        let mut copy = Self::zeros(original.len());
        copy.make_mut().copy_from_slice(original);
        copy
    }

    /// From now on, a clone costs nothing.
    pub fn share(&mut self) {
        if let Self::Own(bytes) = self {
            *self = Self::Shared(std::mem::take(bytes).freeze());
        }
    }

    #[inline(always)]
    pub fn make_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Shared(_) => self.take_back(),
        }
    }

    /// It copies them only if another still has them.
    #[cold]
    #[inline(never)]
    fn take_back(&mut self) -> &mut [u8] {
        if let Self::Shared(loan) = self {
            let taken = std::mem::take(loan).try_into_mut();
            *self = taken.map_or_else(|loan| Self::copy_of(&loan), Self::Own);
        }
        let Self::Own(bytes) = self else { unreachable!("they have been taken back") };
        bytes
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Own(BytesMut::new())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Shared(loan) => loan,
        }
    }
}
