//! What the host can do with global memory between launches.

use std::ops::Range;

use warplab_ptx::Type;

use super::Simulator;
use crate::checks::uninitialised;
use crate::error::{Error, Result};
use crate::memory::{BufferInfo, Bytes, Loan, Region, Source, address};
use crate::report::{Fault, Memory};

/// A row-major array in global memory.
pub struct Buffer<'a> {
    pub name: &'a str,
    pub element: Type,
    pub shape: &'a [usize],
    pub contents: Contents<'a>,
}

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Bytes(&'a [u8]),
    /// The same, and a kernel that writes to them gets a warning.
    Input(&'a [u8]),
    Zeros,
    Uninitialised,
}

impl Simulator {
    /// Returns the buffer's address.
    pub fn allocate(&mut self, Buffer { name, element, shape, contents }: Buffer) -> u64 {
        let bytes = element.bytes() * shape.iter().product::<usize>();
        let mut region = match contents {
            Contents::Bytes(given) | Contents::Input(given) => {
                let lent = self.settings.lent.iter().find(|it| std::ptr::eq(&it[..], given));
                let bytes = lent
                    .cloned()
                    .map_or_else(|| Bytes::copy_of(given), |it| Bytes::Shared(it, None));
                Region::holding(name, Memory::Global, bytes)
            }
            Contents::Zeros => Region::holding(name, Memory::Global, Bytes::zeros(bytes)),
            Contents::Uninitialised => Region::poisoned(name, Memory::Global, bytes),
        };
        let (number, is_input) = (self.buffers_made, matches!(contents, Contents::Input(_)));
        region.buffer = Some(BufferInfo { number, element, shape: shape.into(), is_input });
        region.declared = Some(element);
        self.buffers_made += 1;
        address::of_region(match contents {
            Contents::Uninitialised => self.global.add_unwritten(region),
            _ => self.global.regions.add(region),
        })
    }

    /// The same for uninitialised memory whose type nobody has said.
    pub fn allocate_bytes(&mut self, name: &str, bytes: usize) -> u64 {
        let buffer = Some(BufferInfo::untyped(bytes));
        let region = Region { buffer, ..Region::poisoned(name, Memory::Global, bytes) };
        address::of_region(self.global.add_unwritten(region))
    }

    /// The same for a [mirror](Self::mirror), which takes room only where it is used.
    pub fn allocate_mirror(&mut self, name: &str, bytes: usize, source: Source) -> u64 {
        let region = Region {
            source: Some(source),
            ..Region::holding(name, Memory::Global, Bytes::zeros(bytes))
        };
        address::of_region(
            self.global.regions.add(Region { buffer: Some(BufferInfo::untyped(bytes)), ..region }),
        )
    }

    /// Makes a buffer or a variable stand for memory that lies elsewhere. Each launch fetches the
    /// pages that it touches, and only what its footprints name may be read afterwards.
    pub fn mirror(&mut self, address: u64, source: Source) {
        if let Ok((index, 0)) = self.find(address, 0) {
            self.global.regions[index].source = Some(source);
        }
    }

    /// Lets kernels reach a buffer or a variable at an address of the host's too, until it is freed.
    /// No two may share an [`ALIAS_SLOT`](crate::ALIAS_SLOT).
    pub fn alias(&mut self, address: u64, on_host: u64) {
        if let Ok((index, 0)) = self.find(address, 0) {
            self.global.regions.alias(index, on_host);
        }
    }

    /// The same at any address of the host's. It is slower, and an overrun leads nowhere.
    pub fn alias_exactly(&mut self, address: u64, on_host: u64) {
        if let Ok((index, 0)) = self.find(address, 0) {
            self.global.regions.alias_exactly(index, on_host);
        }
    }

    /// Takes back a buffer, by the address that `allocate` gave.
    pub fn free(&mut self, address: u64) -> Result<()> {
        match self.find(address, 0)? {
            (index, 0) if self.global.regions[index].buffer.is_some() => self.global.remove(index),
            _ => return Err(Error::Invalid(format!("no buffer starts at {address:#x}"))),
        }
        Ok(())
    }

    pub fn read(&self, address: u64, length: usize) -> Result<&[u8]> {
        let (index, offset) = self.find(address, length)?;
        Ok(&self.global.regions[index].bytes[offset..][..length])
    }

    /// The same, for keeps. They are copied only if the buffer is written while the loan lasts.
    pub fn lend(&mut self, address: u64, length: usize) -> Result<Loan> {
        let (index, offset) = self.find(address, length)?;
        Ok(self.global.regions[index].bytes.share().slice(offset..offset + length))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.overwrite(address, bytes.len()).map(|room| room.copy_from_slice(bytes))
    }

    /// Also moves which of the bytes have never been written. The two places may overlap.
    pub fn copy(&mut self, from: u64, to: u64, length: usize) -> Result<()> {
        /// Keeps the copy in between small.
        const PIECE: usize = 1 << 20;
        self.find(from, length).and(self.find(to, length))?;
        let gaps = self.gaps(from, length);
        let mut starts: Vec<_> = (0..length).step_by(PIECE).collect();
        starts.sort_by_key(|&start| if to > from { !start } else { start });
        for start in starts {
            let piece = self.read(from + start as u64, PIECE.min(length - start))?.to_vec();
            self.write(to + start as u64, &piece)?;
        }
        gaps.into_iter().for_each(|gap| self.mark_unwritten(to + gap.start as u64, gap.len()));
        Ok(())
    }

    pub fn fill(&mut self, address: u64, length: usize, value: u8) -> Result<()> {
        self.overwrite(address, length).map(|bytes| bytes.fill(value))
    }

    /// The caller has to write all of these bytes.
    fn overwrite(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let (index, offset) = self.find(address, length)?;
        let (region, shadow) = self.global.get(index);
        shadow.unset.remove_long(offset..offset + length);
        Ok(&mut region.bytes_mut()[offset..][..length])
    }

    /// The parts of these bytes that have never been written, counted from `address`.
    pub fn gaps(&mut self, address: u64, length: usize) -> Vec<Range<usize>> {
        let Ok((index, offset)) = self.find(address, length) else { return Vec::new() };
        let gaps = self.global.unset(index).runs_in(offset..offset + length);
        gaps.into_iter().map(|gap| gap.start - offset..gap.end - offset).collect()
    }

    /// Makes such a gap.
    pub fn mark_unwritten(&mut self, address: u64, length: usize) {
        let Ok((index, offset)) = self.find(address, length) else { return };
        self.global.get(index).1.unset.insert(offset..offset + length);
    }

    /// A fault if any element among these bytes of a buffer has never been written.
    pub fn unwritten(&mut self, address: u64, length: usize) -> Option<Fault> {
        let (index, offset) = self.find(address, length).ok()?;
        let (region, shadow) = self.global.get(index);
        uninitialised::unwritten(region, shadow, offset..offset + length)
    }

    /// From now on, reports call the buffer at this address by this name.
    pub fn rename(&mut self, address: u64, name: &str) {
        if let Ok((index, _)) = self.find(address, 0) {
            name.clone_into(&mut self.global.regions[index].name);
        }
    }

    /// The region that holds all of these bytes, and their offset in it.
    fn find(&self, address: u64, length: usize) -> Result<(usize, usize)> {
        let inside = self.global.regions.locate(address).and_then(|(index, offset)| {
            let offset = usize::try_from(offset).ok()?;
            let end = offset.checked_add(length)?;
            (end <= self.global.regions[index].bytes.len()).then_some((index, offset))
        });
        inside
            .ok_or_else(|| Error::Invalid(format!("no buffer has {length} bytes at {address:#x}")))
    }
}
