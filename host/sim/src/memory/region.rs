//! Every array that is not private to a thread.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplab_ptx::Type;

use super::address;
use crate::report::{FREED, Memory, Target};

/// A freed address rests until this many more have been freed, so that a late use of it is caught.
const RESTING: usize = 1024;

/// A buffer, a variable, an allocation, or one block's copy of a shared array.
#[derive(Clone)]
pub struct Region {
    pub name: String,
    pub memory: Memory,
    /// Shared only while workers read it side by side.
    pub bytes: Arc<Vec<u8>>,
    /// Where it would start in a GPU's shared memory, which decides banks and alignment.
    pub start: u32,
    pub buffer: Option<BufferInfo>,
    /// The type of its elements, where the host has said.
    pub declared: Option<Type>,
    /// Whether a kernel's `malloc` made it.
    pub is_allocation: bool,
}

/// What only the host can tell about a region.
#[derive(Clone)]
pub struct BufferInfo {
    /// Buffers are numbered in the order in which they were allocated.
    pub number: usize,
    pub element: Type,
    pub shape: Vec<usize>,
    pub is_input: bool,
}

impl Region {
    pub fn holding(name: &str, memory: Memory, bytes: Vec<u8>) -> Self {
        let (name, buffer, declared) = (name.to_owned(), None, None);
        Self { name, memory, bytes: bytes.into(), start: 0, buffer, declared, is_allocation: false }
    }

    /// All bits set is NaN, so what was never written looks it.
    pub fn poisoned(name: &str, memory: Memory, bytes: usize) -> Self {
        Self::holding(name, memory, vec![0xff; bytes])
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        Arc::make_mut(&mut self.bytes).as_mut_slice()
    }

    /// The size of its elements. PTX does not say, so failing the host's word it is the access's.
    pub fn element_bytes(&self, accessed_as: Type) -> usize {
        self.declared.unwrap_or(accessed_as).bytes()
    }

    /// The element at an offset, in bounds or not.
    pub fn element_at(&self, offset: i64, accessed_as: Type) -> Target {
        let index = offset.div_euclid(self.element_bytes(accessed_as) as i64);
        Target { memory: self.memory, array: self.name.clone(), index }
    }
}

/// The device's global memory, or one cluster's shared memory.
#[derive(Clone, Default)]
pub struct Regions {
    regions: Vec<Region>,
    freed: VecDeque<usize>,
    heap_bytes: usize,
    /// For each slot of a host's addresses that leads to a region, that region and its start there.
    aliases: FxHashMap<u64, (usize, u64)>,
}

impl Regions {
    /// Returns its index, which also names its window of addresses.
    pub fn add(&mut self, region: Region) -> usize {
        self.heap_bytes += if region.is_allocation { region.bytes.len() } else { 0 };
        if self.freed.len() > RESTING
            && let Some(index) = self.freed.pop_front()
        {
            self.regions[index] = region;
            return index;
        }
        self.regions.push(region);
        self.regions.len() - 1
    }

    pub fn remove(&mut self, index: usize) {
        let empty = Region::holding(FREED, Memory::Global, Vec::new());
        let region = std::mem::replace(&mut self.regions[index], empty);
        self.heap_bytes -= if region.is_allocation { region.bytes.len() } else { 0 };
        self.freed.push_back(index);
        self.aliases.retain(|_, (aliased, _)| *aliased != index);
    }

    pub fn alias(&mut self, index: usize, start: u64) {
        let end = start + self[index].bytes.len() as u64;
        let slots = start / address::ALIAS_SLOT..=end / address::ALIAS_SLOT;
        self.aliases.extend(slots.map(|slot| (slot, (index, start))));
    }

    /// Counts the freed ones too.
    pub fn len(&self) -> usize {
        self.regions.len()
    }

    /// How much `malloc` has handed out.
    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    /// The region in whose window an address lies, and the offset from its start, in bounds or not.
    #[inline]
    pub fn locate(&self, address: u64) -> Option<(usize, i64)> {
        let window = address >> address::WINDOW_BITS;
        let Some(index) = (window as usize).checked_sub(address::HOST_WINDOWS as usize) else {
            let &(index, start) = self.aliases.get(&(address / address::ALIAS_SLOT))?;
            return Some((index, address.wrapping_sub(start) as i64));
        };
        (index < self.len())
            .then(|| (index, address.wrapping_sub(address::of_region(index)) as i64))
    }
}

impl Index<usize> for Regions {
    type Output = Region;

    fn index(&self, index: usize) -> &Region {
        &self.regions[index]
    }
}

impl IndexMut<usize> for Regions {
    fn index_mut(&mut self, index: usize) -> &mut Region {
        &mut self.regions[index]
    }
}

#[inline(always)]
pub fn little_endian(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}
