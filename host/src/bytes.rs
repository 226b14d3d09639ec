//! Host memory for arrays, aligned for any element.

use std::sync::Arc;

use warplab_runtime::raw::AnyBuffer;
use warplab_sim::Loan;

use crate::error::Result;

/// A copy shares the bytes until either is written.
#[derive(Clone)]
pub struct Bytes(Arc<warplab_sim::Bytes>);

impl Default for Bytes {
    fn default() -> Self {
        Self::zeroed(0)
    }
}

impl Bytes {
    pub fn zeroed(len: usize) -> Self {
        Self(warplab_sim::Bytes::to_be_filled(len).into())
    }

    /// Copies a buffer back from its device.
    pub fn read(buffer: &AnyBuffer) -> Result<Self> {
        // An empty loan may not be aligned.
        if let Some(loan) = buffer.lend()?.filter(|loan| !loan.is_empty()) {
            return Ok(Self(warplab_sim::Bytes::Shared(loan, None).into()));
        }
        let mut bytes = Self::zeroed(buffer.bytes());
        buffer.read(bytes.as_mut_bytes())?;
        Ok(bytes)
    }

    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    pub fn as_mut_bytes(&mut self) -> &mut [u8] {
        Arc::make_mut(&mut self.0).make_mut()
    }

    /// For the simulator, which then needs no copy of its own.
    pub fn lend(&self) -> Loan {
        Loan::from_owner(self.clone())
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self.as_slice()
    }
}
