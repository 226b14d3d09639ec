//! Every kind of memory that CUDA knows of, by its address. What is freed stays, to name a late use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use warplab_sim::{ALIAS_SLOT, Action};

use super::Handle;
use super::reporter::Site;
use crate::wire::MAPPED_ADDRESSES;

/// The checks need several times as much again for what a kernel touches.
pub const MEMORY_BYTES: u64 = 8 << 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    /// Device memory that is allocated in the order of a stream.
    Pooled,
    /// The same by a node of a graph. It keeps its address from launch to launch.
    OfGraph,
    /// A CUDA array, for textures and surfaces.
    Array,
    /// Addresses, which lead somewhere only where physical memory is mapped.
    Reserved,
    /// A module's.
    Variable,
    Pinned,
    Managed,
    /// The program's own memory, which it has told CUDA of.
    Registered,
}

impl Kind {
    /// Whether the host can reach it. Between launches, the true bytes are then the host's.
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Registered)
    }

    pub fn is_mapped(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }
}

#[derive(Clone)]
pub struct Allocation {
    pub start: u64,
    pub bytes: u64,
    pub kind: Kind,
    pub flags: u32,
    /// The whole pages that hold nothing else of the host's, and so can be closed to it.
    pub own_pages: Range<u64>,
    pub name: String,
    pub number: u64,
    /// None for what lasts as long as the process.
    pub context: Option<Handle>,
    pub made_by: Arc<Site>,
    pub freed_by: Option<Arc<Site>>,
}

/// What `cuMemCreate` makes.
pub struct Physical {
    pub bytes: u64,
    /// Once it has been unmapped: its contents, and the parts that nothing has written.
    pub saved: Option<(Vec<u8>, Vec<Range<usize>>)>,
}

pub struct Mapping {
    pub bytes: u64,
    pub physical: Handle,
    pub is_readable: bool,
    pub is_writable: bool,
}

#[derive(Default)]
pub struct Allocations {
    pub physical: BTreeMap<Handle, Physical>,
    /// By their addresses, which are reserved.
    pub mappings: BTreeMap<u64, Mapping>,
    pub all: BTreeMap<u64, Allocation>,
    /// For host memory that kernels can reach, the address of the simulator's copy.
    pub mirrors: BTreeMap<u64, u64>,
    /// Of device and managed memory.
    pub bytes_in_use: u64,
    pub made: u64,
    /// By the pool and the attribute. They only have to read back as they were set.
    pub pool_attributes: BTreeMap<(Handle, u32), Vec<u8>>,
    next_slot: u64,
}

impl Allocations {
    /// The allocation that an address was made from, in bounds or past the end, alive or freed.
    pub fn near(&self, address: u64) -> Option<&Allocation> {
        let allocation = self.all.range(..=address).next_back()?.1;
        let margin = if allocation.kind == Kind::Registered { 0 } else { ALIAS_SLOT / 2 };
        (address - allocation.start < allocation.bytes + margin).then_some(allocation)
    }

    pub fn holding(&self, address: u64) -> Option<&Allocation> {
        self.near(address).filter(|it| it.freed_by.is_none() && address - it.start < it.bytes)
    }

    /// The first of these bytes of a reservation that no mapping lets the device use so.
    pub fn first_forbidden(
        &self,
        start: u64,
        ranges: &[Range<usize>],
        action: Action,
    ) -> Option<u64> {
        self.all.get(&start).filter(|it| it.kind == Kind::Reserved)?;
        ranges.iter().find_map(|range| {
            let mut at = start + range.start as u64;
            while at < start + range.end as u64 {
                let mapping = self.mappings.range(..=at).next_back();
                let permits = |it: &Mapping| {
                    if action == Action::Read { it.is_readable } else { it.is_writable }
                };
                match mapping.filter(|(from, it)| at < *from + it.bytes && permits(it)) {
                    Some((from, it)) => at = from + it.bytes,
                    None => return Some(at - start),
                }
            }
            None
        })
    }

    /// A place for memory that the host and kernels both reach, with empty room on either side.
    /// Places go round, so a freed one rests for as long as possible.
    pub fn place_mapping(&mut self, bytes: u64) -> Option<u64> {
        let slots = (MAPPED_ADDRESSES.end - MAPPED_ADDRESSES.start) / ALIAS_SLOT;
        let needed = bytes.div_ceil(ALIAS_SLOT) + 1;
        for _ in 0..slots {
            let first = if self.next_slot + needed > slots { 0 } else { self.next_slot };
            let start = MAPPED_ADDRESSES.start + first * ALIAS_SLOT;
            let room = start..start + needed * ALIAS_SLOT;
            self.next_slot = first + needed;
            let last_live = self
                .all
                .range(..room.end)
                .rev()
                .take_while(|(_, it)| it.start + it.bytes + ALIAS_SLOT / 2 > start)
                .find(|(_, it)| it.freed_by.is_none());
            if last_live.is_none() {
                self.all.extract_if(room, |_, _| true).for_each(drop);
                return Some(start + ALIAS_SLOT / 2);
            }
        }
        None
    }
}
