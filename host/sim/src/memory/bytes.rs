//! The bytes of a region, which are copied only when one of those who share them writes.

use std::ops::Deref;

/// Bytes that several may read, such as the host's own copy of an input.
pub type Loan = bytes::Bytes;

#[derive(Clone)]
pub enum Bytes {
    Own(Vec<u8>),
    Shared(Loan),
}

impl Bytes {
    /// From now on, a clone costs nothing.
    pub fn share(&mut self) {
        if let Self::Own(bytes) = self {
            *self = Self::Shared(std::mem::take(bytes).into());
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
            *self = Self::Own(std::mem::take(loan).into());
        }
        let Self::Own(bytes) = self else { unreachable!("they have been taken back") };
        bytes
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Own(bytes)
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
