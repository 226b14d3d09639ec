//! What an attempt at a launch keeps of one region of global memory.
//!
//! Most buffers are only read, or have each byte written once, and then nothing in them can race.
//! So an attempt starts with the least [`Detail`]. When a region proves to need more, that is a
//! [`Setback`]: memory is put back as it was, and the next attempt keeps more of that region. An
//! attempt that ends with no setback has found all that a full history would have.

mod backing;
mod merging;
mod updates;

use std::ops::Range;

pub use backing::Backing;
pub use merging::{Finished, are_apart, merge};
use updates::InPlace;

use super::byte_set::ByteSet;
use super::history::History;
use crate::alu::Operation;
use crate::kernel::instruction::{MemoryOp, Scope};
use crate::memory::{Class, Region, Run};
use crate::threads::At;

/// In a kernel with flags, an array up to this size that is written is taken for a means of handing over.
const SMALL_ARRAY: usize = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// A mark on each byte that is written. Enough while it is only read, only updated atomically,
    /// or written once.
    #[default]
    Marks,
    /// Marks for reads too. Enough while each byte is only read, or is [one thread's](updates).
    Updates,
    /// A history of the running clusters, and marks for those that have ended. Enough while no two meet.
    Cluster,
    /// A history of the whole launch.
    Launch,
}

/// Why an attempt's results cannot be used.
#[derive(Clone, Copy)]
pub enum Setback {
    /// This region needs that much.
    Needs(usize, Detail),
    /// The copies of so many workers take too much room.
    Memory,
    /// What happens may depend on the order of the clusters, or there is something to report.
    NeedsOrder,
}

pub struct Ledger {
    pub index: usize,
    pub detail: Detail,
    pub setback: Option<Setback>,
    pub backing: Backing,
    /// The bytes that have been touched, by class. What is in the history is not among them yet.
    pub marks: [ByteSet; 4],
    held: InPlace,
    /// Of a mirror. A worker's copy keeps its own account.
    fetched: backing::Pages,
    /// A bit for each class that it has seen.
    classes: u8,
    /// Whether reads are marked even while nothing is written, for the launch's footprints.
    pub marks_reads: bool,
    /// What all of a worker's atomics do, and those of them whose order matters.
    operation: Option<Operation>,
    updates: Vec<merging::Update>,
}

impl Ledger {
    pub fn new(index: usize, detail: Detail, backing: Backing, marks_reads: bool) -> Self {
        let (setback, marks, classes, operation, updates, fetched, held) = Default::default();
        Self {
            index,
            detail,
            setback,
            backing,
            marks,
            classes,
            marks_reads,
            operation,
            updates,
            fetched,
            held,
        }
    }

    /// Whether no read tells it anything new. A write would now be a setback.
    #[inline(always)]
    fn is_only_read(&self) -> bool {
        self.classes == Class::Read.bit() && self.detail == Detail::Marks && !self.marks_reads
    }

    /// Whether it is plain that reads or atomics of these bytes tell it nothing new.
    #[inline(always)]
    pub fn has_seen(&self, class: Class, bytes: Range<usize>) -> bool {
        class == Class::Read && self.is_only_read()
            || self.classes == class.bit()
                && self.detail == Detail::Marks
                && self.marks[class as usize].surely_has_all(bytes)
    }

    /// Comes before any use of some bytes. Says whether the history must hear of it.
    #[inline(always)]
    pub fn reach(
        &mut self,
        at: At,
        (region, unset): (&mut Region, &ByteSet),
        class: Class,
        runs: impl Iterator<Item = Run>,
    ) -> bool {
        let mut runs = runs.peekable();
        let has_owners = runs.peek().is_some_and(|run| run.owners.is_some());
        if self.classes & class.bit() == 0 || class.is_atomic() {
            self.admit(at, region, class, has_owners);
        }
        let needs_bytes = self.detail != Detail::Marks || class != Class::Write;
        let is_marked = match self.detail {
            Detail::Marks => class != Class::Read || self.marks_reads,
            // A plain write would wipe these from the history.
            Detail::Cluster => class.is_atomic(),
            Detail::Updates | Detail::Launch => false,
        };
        let mut is_met = false;
        for Run { bytes, owners } in runs {
            if region.source.is_some() && !matches!(self.backing, Backing::Copy { .. }) {
                self.fetched.fetch(region, bytes.clone());
            }
            self.backing.prepare((region, unset), bytes.clone(), class.writes(), needs_bytes);
            if self.detail == Detail::Updates {
                is_met |= self.held.note(&mut self.marks, at, class, owners, bytes.clone());
            } else if self.detail == Detail::Cluster {
                is_met |=
                    class.rivals().iter().any(|&it| self.marks[it as usize].any_in(bytes.clone()));
            }
            is_met |=
                is_marked && self.marks[class as usize].insert(bytes) && class == Class::Write;
        }
        if is_met && self.detail == Detail::Marks && self.may_be_updates(at, class, has_owners) {
            self.demand(Detail::Updates);
        } else if is_met {
            self.outgrow(at);
        }
        self.detail >= Detail::Cluster
    }

    /// For the first access of a class, and for each atomic.
    fn admit(&mut self, at: At, region: &Region, class: Class, has_owners: bool) {
        let kernel = at.grid.kernel;
        let hands_over = kernel.has_flags && class.writes() && region.bytes.len() <= SMALL_ARRAY;
        let is_in_order = !matches!(self.backing, Backing::Copy { .. });
        if hands_over && is_in_order && self.classes == 0
            || class.is_atomic() && !is_plain_atomic(at)
        {
            self.demand(Detail::Launch);
        }
        let meets_rival =
            class.rivals().iter().any(|&it| it != class && self.classes & it.bit() != 0);
        match self.detail {
            Detail::Marks if meets_rival && self.may_be_updates(at, class, has_owners) => {
                self.demand(Detail::Updates)
            }
            Detail::Marks if meets_rival => self.outgrow(at),
            Detail::Updates if !self.is_plain_with(class) => self.outgrow(at),
            _ => {}
        }
        self.classes |= class.bit();
    }

    fn is_plain_with(&self, class: Class) -> bool {
        (self.classes | class.bit()) & !(Class::Read.bit() | Class::Write.bit()) == 0
    }

    fn may_be_updates(&self, at: At, class: Class, has_owners: bool) -> bool {
        self.is_plain_with(class) && has_owners && !at.grid.kernel.has_flags
    }

    /// Clusters that hand over are likely to do so late, so those skip an attempt.
    #[cold]
    pub fn outgrow(&mut self, at: At) {
        let is_enough = self.detail < Detail::Cluster && !at.grid.kernel.has_flags;
        self.demand(if is_enough { Detail::Cluster } else { Detail::Launch });
    }

    pub fn demand(&mut self, detail: Detail) {
        if detail <= self.detail {
            return;
        }
        match self.backing {
            Backing::Copy { .. } if detail == Detail::Launch => {
                _ = self.setback.get_or_insert(Setback::NeedsOrder)
            }
            Backing::InPlace { .. } if self.classes == 0 => self.detail = detail,
            _ => _ = self.setback.get_or_insert(Setback::Needs(self.index, detail)),
        }
    }

    /// When no cluster is running.
    pub fn retire(&mut self, history: &mut History) -> bool {
        let is_retired = self.detail == Detail::Cluster;
        if is_retired {
            history.retire(&mut self.marks);
        }
        is_retired
    }

    /// At the end of an attempt.
    pub fn complete_marks(&mut self) {
        self.held.mark_all(&mut self.marks);
    }

    /// What it takes of the host's memory, roughly.
    pub fn bytes(&self) -> usize {
        self.backing.bytes() + size_of_val(&self.updates[..])
    }
}

/// Whether an atomic is one that the checks of [strong](super::races) accesses have nothing against,
/// so long as all to its array are.
pub fn is_plain_atomic(at: At) -> bool {
    let kernel = at.grid.kernel;
    let is_update = |op: &MemoryOp| {
        op.update.is_some()
            && op.ordering.scope == Scope::Device
            && !op.overwrites()
            && !op.usage.only_reads
    };
    !(kernel.has_weak_atomics || kernel.has_overwrites || kernel.has_narrow_fences)
        || at.instruction.op.as_memory().is_none_or(is_update)
}
