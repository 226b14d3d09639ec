//! Every array that is not private to a thread.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplab_ptx::Type;

use super::{Bytes, address};
use crate::report::{FREED, Memory, Target};

/// A freed address rests until this many more have been freed, so that a late use of it is caught.
const RESTING: usize = 1024;

/// Reads the memory that a mirror stands for, from an offset.
pub type Source = Arc<dyn Fn(usize, &mut [u8]) + Send + Sync>;

/// A buffer, a variable, an allocation, or one block's copy of a shared array.
#[derive(Clone)]
pub struct Region {
    pub name: String,
    pub memory: Memory,
    pub bytes: Bytes,
    /// Where it would start in a GPU's shared memory, which decides banks and alignment.
    pub start: u32,
    pub buffer: Option<BufferInfo>,
    /// The type of its elements, where the host has said.
    pub declared: Option<Type>,
    /// Whether a kernel's `malloc` made it.
    pub is_allocation: bool,
    /// Where its bytes really lie, if it is a mirror.
    pub source: Option<Source>,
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

impl BufferInfo {
    pub fn untyped(bytes: usize) -> Self {
        Self { number: usize::MAX, element: Type::U8, shape: vec![bytes], is_input: false }
    }
}

impl Region {
    pub fn holding(name: &str, memory: Memory, bytes: Bytes) -> Self {
        let (name, (buffer, declared, source)) = (name.to_owned(), Default::default());
        Self { name, memory, bytes, start: 0, buffer, declared, is_allocation: false, source }
    }

    /// All bits set is NaN, so what was never written looks it.
    pub fn poisoned(name: &str, memory: Memory, length: usize) -> Self {
        let mut bytes = Bytes::to_be_filled(length);
        bytes.make_mut().fill(0xff);
        Self::holding(name, memory, bytes)
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.bytes.make_mut()
    }

    /// Brings these bytes of a mirror up to date, and says whether it is one.
    pub fn fetch(&mut self, bytes: Range<usize>) -> bool {
        let Some(source) = self.source.clone() else { return false };
        source(bytes.start, &mut self.bytes_mut()[bytes]);
        true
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
    /// None where that of `beneath` stands.
    regions: Vec<Option<Box<Region>>>,
    /// While workers run, the regions that they share.
    beneath: Option<Arc<Regions>>,
    freed: VecDeque<usize>,
    heap_bytes: usize,
    /// For each slot of a host's addresses that leads to a region, that region and its start there.
    aliases: FxHashMap<u64, (usize, u64)>,
    /// The regions that have no slot to themselves, by their starts among a host's addresses.
    exact_aliases: BTreeMap<u64, usize>,
}

impl Regions {
    /// The same regions, at no cost for those that are not used.
    pub fn over(beneath: Arc<Self>) -> Self {
        let (regions, aliases) = (vec![None; beneath.len()], beneath.aliases.clone());
        let exact_aliases = beneath.exact_aliases.clone();
        Self { regions, aliases, exact_aliases, beneath: Some(beneath), ..Self::default() }
    }

    /// From now on, a clone shares their bytes.
    pub fn share(&mut self) {
        self.regions.iter_mut().flatten().for_each(|region| _ = region.bytes.share());
    }

    /// Makes one of those its own. The two share their bytes.
    pub fn take_copy(&mut self, index: usize) {
        self.regions[index] = Some(Box::new(self[index].clone()));
    }

    /// Undoes `over`, once no other is.
    pub fn take_back(&mut self) {
        *self = self.beneath.take().and_then(Arc::into_inner).expect("the workers have ended");
    }

    /// Returns its index, which also names its window of addresses.
    pub fn add(&mut self, region: Region) -> usize {
        self.heap_bytes += if region.is_allocation { region.bytes.len() } else { 0 };
        if self.freed.len() > RESTING
            && let Some(index) = self.freed.pop_front()
        {
            self[index] = region;
            return index;
        }
        self.regions.push(Some(Box::new(region)));
        self.regions.len() - 1
    }

    pub fn remove(&mut self, index: usize) {
        let empty = Region::holding(FREED, Memory::Global, Bytes::default());
        let region = std::mem::replace(&mut self[index], empty);
        self.heap_bytes -= if region.is_allocation { region.bytes.len() } else { 0 };
        self.freed.push_back(index);
        self.aliases.retain(|_, (aliased, _)| *aliased != index);
        self.exact_aliases.retain(|_, aliased| *aliased != index);
    }

    pub fn alias(&mut self, index: usize, start: u64) {
        let end = start + self[index].bytes.len() as u64;
        let slots = start / address::ALIAS_SLOT..=end / address::ALIAS_SLOT;
        self.aliases.extend(slots.map(|slot| (slot, (index, start))));
    }

    pub fn alias_exactly(&mut self, index: usize, start: u64) {
        self.exact_aliases.insert(start, index);
    }

    #[cold]
    fn locate_exactly(&self, address: u64) -> Option<(usize, i64)> {
        let (start, &index) = self.exact_aliases.range(..=address).next_back()?;
        (address - start < self[index].bytes.len() as u64)
            .then_some((index, (address - start) as i64))
    }

    /// The width of the window whose addresses all lead where this one does.
    #[inline]
    pub fn window_bits(&self, address: u64) -> u32 {
        let has_no_slot = !self.exact_aliases.is_empty() && self.locate_exactly(address).is_some();
        if has_no_slot { 0 } else { address::window_bits(address) }
    }

    pub fn fetch_mirrors(&mut self) {
        self.regions
            .iter_mut()
            .flatten()
            .for_each(|region| _ = region.fetch(0..region.bytes.len()));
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
            let Some(&(index, start)) = self.aliases.get(&(address / address::ALIAS_SLOT)) else {
                return self.locate_exactly(address);
            };
            return Some((index, address.wrapping_sub(start) as i64));
        };
        (index < self.len())
            .then(|| (index, address.wrapping_sub(address::of_region(index)) as i64))
    }
}

impl Index<usize> for Regions {
    type Output = Region;

    fn index(&self, index: usize) -> &Region {
        let beneath = || &self.beneath.as_ref().expect("a region is here or there")[index];
        self.regions[index].as_deref().unwrap_or_else(beneath)
    }
}

impl IndexMut<usize> for Regions {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Region {
        self.regions[index].as_deref_mut().expect("a worker takes a copy first")
    }
}

#[inline(always)]
pub fn little_endian(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}
