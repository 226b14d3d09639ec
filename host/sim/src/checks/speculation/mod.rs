//! A worker's speculative copy of one region of global memory.
//!
//! A copy shares the region's bytes for as long as it only reads them, and needs no history then:
//! reads do not race with reads. Once it writes, it has bytes of its own, copied a page at a time.
//! Either way it marks each byte that it touches, which is how workers that met are found out.

mod merging;

use std::ops::Range;
use std::sync::Arc;

pub use merging::{are_apart, merge, touched};

use super::byte_set::ByteSet;
use crate::alu::{Function, Operation, Row};
use crate::kernel::instruction::{MemoryOp, Op, Scope};
use crate::memory::{Class, Offsets, Region, Request};
use crate::report::Party;
use crate::threads::At;

const PAGE: usize = 4096;

/// Why a worker's results cannot be used.
#[derive(Clone, Copy)]
pub enum Setback {
    /// It wrote to this region after reading it, and so lacks the history of those reads.
    InPlace(usize),
    /// The copies of so many workers take too much room.
    Memory,
    /// What happens may depend on the order of the clusters, or there is something to report.
    NeedsOrder,
}

#[derive(Default)]
pub struct SpeculativeCopy {
    pub index: usize,
    pub setback: Option<Setback>,
    /// The region as the launch found it.
    original: (Arc<Vec<u8>>, Arc<ByteSet>),
    is_own: bool,
    has_page: Vec<bool>,
    pages: Vec<usize>,
    /// The bytes that it has touched, by class.
    marks: [ByteSet; 4],
    /// What all its atomics do, and those of them whose order matters.
    operation: Option<Operation>,
    updates: Vec<Update>,
}

#[derive(Clone, Copy)]
struct Update {
    cluster: u64,
    offset: usize,
    operand: u64,
}

/// Whether a worker's own total can stand for all of its updates, whichever came first.
fn has_total(Operation { function, ty, .. }: Operation) -> bool {
    use Function::*;
    !ty.is_float() && matches!(function, Add | And | Or | Minimum { .. } | Maximum { .. })
}

impl SpeculativeCopy {
    pub fn new(index: usize, region: &Region, unset: Arc<ByteSet>, is_in_place: bool) -> Self {
        let has_page = vec![false; region.bytes.len().div_ceil(PAGE)];
        let original = (region.bytes.clone(), unset);
        Self { index, original, is_own: is_in_place, has_page, ..Self::default() }
    }

    /// Makes some bytes ready for an access, and says whether the race check must hear of it.
    #[inline]
    pub fn reach(
        &mut self,
        (region, unset): (&mut Region, &mut ByteSet),
        class: Class,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> bool {
        if matches!(class, Class::Write | Class::AtomicWrite) && !self.is_own {
            self.is_own = true;
            self.setback = (!self.pages.is_empty()).then_some(Setback::InPlace(self.index));
        }
        if self.is_own && Arc::ptr_eq(&region.bytes, &self.original.0) {
            // The system finds room for zeros only when they are touched.
            region.bytes = Arc::new(vec![0; region.bytes.len()]);
        }
        if !self.marks[class as usize].has_room() {
            self.marks[class as usize] = ByteSet::none_of(region.bytes.len());
        }
        for bytes in ranges {
            for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
                if !self.has_page[page] {
                    self.fetch(page, region, unset);
                }
            }
            self.marks[class as usize].set_range(bytes);
        }
        self.is_own
    }

    #[cold]
    fn fetch(&mut self, page: usize, region: &mut Region, unset: &mut ByteSet) {
        let bytes = page * PAGE..region.bytes.len().min((page + 1) * PAGE);
        if self.is_own {
            region.bytes_mut()[bytes.clone()].copy_from_slice(&self.original.0[bytes.clone()]);
        }
        unset.copy_from(&self.original.1, bytes);
        self.has_page[page] = true;
        self.pages.push(page);
    }

    /// Before an atomic. One whose result nobody reads can be made again when the copies are merged.
    pub fn defer(&mut self, at: At, offsets: &Offsets, request: &Request, operands: &[Row]) {
        if matches!(request.class, Class::Read | Class::Write) {
            return;
        }
        let is_blind = |op: MemoryOp| {
            op.usage.is_blind
                && op.ordering.scope == Scope::Device
                && op.update.is_some_and(|update| update.function != Function::CompareAndSwap)
        };
        let is_blind = matches!(at.instruction.op, Op::Memory(op) if is_blind(op));
        let like_the_rest =
            |operation: &Operation| self.operation.get_or_insert(*operation) == operation;
        let Some(operation) = request.update.filter(|_| is_blind).filter(like_the_rest) else {
            self.setback = Some(Setback::NeedsOrder);
            return;
        };
        if !has_total(operation) {
            for (element, row) in operands[..request.count].iter().enumerate() {
                self.updates.extend(request.lanes.iter().map(|lane| Update {
                    cluster: at.ids.cluster,
                    offset: offsets[lane] as usize + element * request.ty.bytes(),
                    operand: row[lane],
                }));
            }
        }
    }

    /// Roughly, in bytes, with the history of 4-byte cells.
    pub fn size(&self) -> usize {
        let [reads, _, updates, writes] =
            self.marks.each_ref().map(|set| usize::from(set.has_room()));
        let copies = usize::from(self.is_own) * (1 + 2 * writes + 4 * (reads + updates));
        self.pages.len() * (copies * PAGE + PAGE / 4) + size_of_val(&self.updates[..])
    }

    /// Lets go of the original, so that the merge can change it in place.
    pub fn finish(mut self, region: &Region, first_write: Option<(u64, Party)>) -> Finished {
        self.original = Default::default();
        let bytes = if self.is_own { region.bytes.clone() } else { Arc::default() };
        Finished { copy: self, bytes, first_write }
    }
}

pub struct Finished {
    pub copy: SpeculativeCopy,
    bytes: Arc<Vec<u8>>,
    pub first_write: Option<(u64, Party)>,
}
