//! Host memory for arrays, aligned for any element.

use memmap2::MmapMut;
use warplab_runtime::raw::AnyBuffer;

use crate::error::Result;

/// From this size on, memory is asked for in huge pages. Filling it is then several times
/// quicker, because the kernel takes one fault for every 2 MiB instead of every 4 KiB.
const LARGE: usize = 2 << 20;

#[derive(Default)]
pub struct Bytes {
    /// One of these two holds the bytes.
    words: Vec<u64>,
    pages: Option<MmapMut>,
    len: usize,
}

impl Bytes {
    pub fn zeroed(len: usize) -> Self {
        let map = || MmapMut::map_anon(len.next_multiple_of(LARGE)).ok();
        let Some(pages) = (len >= LARGE).then(map).flatten() else {
            return Self { words: vec![0; len.div_ceil(8)], pages: None, len };
        };
        // Only advice: where huge pages are switched off, small ones do.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Self { words: vec![], pages: Some(pages), len }
    }

    /// Copies a buffer back from its device.
    pub fn read(buffer: &AnyBuffer) -> Result<Self> {
        let mut bytes = Self::zeroed(buffer.bytes());
        buffer.read(bytes.as_mut_bytes())?;
        Ok(bytes)
    }

    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        let bytes = self.pages.as_deref().unwrap_or(bytemuck::cast_slice(&self.words));
        bytemuck::cast_slice(&bytes[..self.len])
    }

    pub fn as_mut_bytes(&mut self) -> &mut [u8] {
        let bytes = self.pages.as_deref_mut().unwrap_or(bytemuck::cast_slice_mut(&mut self.words));
        &mut bytes[..self.len]
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        let mut copy = Self::zeroed(self.len);
        copy.as_mut_bytes().copy_from_slice(self.as_slice());
        copy
    }
}
