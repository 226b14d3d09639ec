//! Every array that is not private to a thread: its bytes, and which of them have been written.

use rustc_hash::FxHashMap;

use super::clock::Tree;
use crate::observers::Shadow;
use crate::{Memory, Party, Type, address};

/// A buffer, a variable, an allocation, or one block's copy of a shared array.
pub struct Region {
    pub name: String,
    pub memory: Memory,
    pub bytes: Vec<u8>,
    /// A bit for each byte that has never been written. Empty if there were none to begin with.
    unset: Vec<u64>,
    /// Where it would start in a GPU's shared memory, which decides banks and alignment.
    pub start: u32,
    pub buffer: Option<BufferInfo>,
    /// Whether `malloc` made it.
    pub is_allocation: bool,
    pub shadow: Shadow,
    /// What each atomic passes on to those who read it, by its offset. A release that reaches
    /// only one cluster names that cluster too.
    pub released: FxHashMap<(i64, Option<u64>), Tree>,
}

/// What only the host can tell about a region.
pub struct BufferInfo {
    pub number: usize,
    pub element: Type,
    pub shape: Vec<usize>,
    pub must_be_written: bool,
    /// Shows where the kernel writes it, should it leave gaps.
    pub first_write: Option<Party>,
}

impl Region {
    pub fn holding(name: &str, memory: Memory, bytes: Vec<u8>) -> Self {
        let (unset, shadow, released) = Default::default();
        Self {
            name: name.to_owned(),
            memory,
            bytes,
            unset,
            start: 0,
            buffer: None,
            is_allocation: false,
            shadow,
            released,
        }
    }

    pub fn uninitialised(name: &str, memory: Memory, bytes: usize) -> Self {
        // All bits set is NaN, so what was never written looks it.
        let unset = vec![u64::MAX; bytes.div_ceil(64)];
        Self { unset, ..Self::holding(name, memory, vec![0xff; bytes]) }
    }

    /// Readies a shared array for the next block.
    pub fn reset(&mut self) {
        self.unset.fill(u64::MAX);
        self.forget_accesses();
    }

    /// All of one launch happens before all of the next.
    pub fn forget_accesses(&mut self) {
        (self.shadow, self.released) = Default::default();
    }

    pub fn may_have_unset(&self) -> bool {
        !self.unset.is_empty()
    }

    /// Accesses are aligned and at most 16 bytes, so their bits lie in one word.
    #[inline]
    pub fn has_unset(&self, offset: usize, size: usize) -> bool {
        self.unset
            .get(offset / 64)
            .is_some_and(|word| word >> (offset % 64) & ((1 << size) - 1) != 0)
    }

    #[inline]
    pub fn mark_set(&mut self, offset: usize, size: usize) {
        if let Some(word) = self.unset.get_mut(offset / 64) {
            *word &= !(((1 << size) - 1) << (offset % 64));
        }
    }

    /// For a range of any length, which is in bounds and not empty.
    #[inline]
    pub fn is_all_set(&self, bytes: std::ops::Range<usize>) -> bool {
        let (first, last) = (bytes.start / 64, (bytes.end - 1) / 64);
        self.unset.get(first..=last).unwrap_or_default().iter().zip(first..).all(
            |(&word, index)| {
                let from = if index == first { u64::MAX << (bytes.start % 64) } else { u64::MAX };
                let to =
                    if index == last { u64::MAX >> (63 - (bytes.end - 1) % 64) } else { u64::MAX };
                word & from & to == 0
            },
        )
    }

    pub fn mark_unset(&mut self, offset: usize, size: usize) {
        self.unset[offset / 64] |= ((1 << size) - 1) << (offset % 64);
    }

    /// The size of its elements. PTX does not say, so failing the host's word it is the access's.
    pub fn element_bytes(&self, accessed_as: Type) -> usize {
        self.buffer.as_ref().map_or(accessed_as, |buffer| buffer.element).bytes()
    }
}

#[inline(always)]
pub fn little_endian(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

/// The region in whose window an address lies, and the offset from its start, in bounds or not.
pub fn locate(regions: &[Region], address: u64) -> Option<(usize, i64)> {
    let index =
        (address >> address::WINDOW_BITS).checked_sub(address::FIRST_REGION_WINDOW)? as usize;
    regions.get(index).filter(|region| region.memory != Memory::Shared)?;
    Some((index, address.wrapping_sub(address::of_region(index)) as i64))
}

/// The bytes from an address to the end of its region, unchecked.
pub fn bytes_from(regions: &[Region], address: u64) -> Option<&[u8]> {
    let (region, offset) = locate(regions, address)?;
    regions[region].bytes.get(offset as usize..)
}
