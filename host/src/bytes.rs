//! Host memory for arrays, aligned for any element.

use std::sync::Arc;

use memmap2::MmapMut;
use warplab_runtime::raw::AnyBuffer;
use warplab_sim::Loan;

use crate::error::Result;

/// From this size on, memory is asked for in huge pages. Filling it is then several times
/// quicker, because the kernel takes one fault for every 2 MiB instead of every 4 KiB.
const LARGE: usize = 2 << 20;

/// A copy shares the bytes until either is written.
#[derive(Clone, Default)]
pub struct Bytes(Arc<Room>);

#[derive(Default)]
struct Room {
    /// One of these two holds the bytes.
    words: Vec<u64>,
    pages: Option<MmapMut>,
    len: usize,
}

impl Room {
    fn zeroed(len: usize) -> Self {
        let map = || MmapMut::map_anon(len.next_multiple_of(LARGE)).ok();
        let Some(pages) = (len >= LARGE).then(map).flatten() else {
            return Self { words: vec![0; len.div_ceil(8)], pages: None, len };
        };
        // Only advice: where huge pages are switched off, small ones do.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Self { words: vec![], pages: Some(pages), len }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        let bytes = self.pages.as_deref_mut().unwrap_or(bytemuck::cast_slice_mut(&mut self.words));
        &mut bytes[..self.len]
    }

    fn bytes(&self) -> &[u8] {
        match &self.pages {
            Some(pages) => &pages[..self.len],
            None => &bytemuck::cast_slice(&self.words)[..self.len],
        }
    }
}

impl Clone for Room {
    fn clone(&self) -> Self {
        let mut copy = Self::zeroed(self.len);
        copy.bytes_mut().copy_from_slice(self.bytes());
        copy
    }
}

impl Bytes {
    pub fn zeroed(len: usize) -> Self {
        Self(Room::zeroed(len).into())
    }

    /// Copies a buffer back from its device.
    pub fn read(buffer: &AnyBuffer) -> Result<Self> {
        let mut bytes = Self::zeroed(buffer.bytes());
        buffer.read(bytes.as_mut_bytes())?;
        Ok(bytes)
    }

    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.0.bytes())
    }

    pub fn as_mut_bytes(&mut self) -> &mut [u8] {
        Arc::make_mut(&mut self.0).bytes_mut()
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
