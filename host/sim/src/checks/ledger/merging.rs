//! Holds the workers' copies of one region against each other, and makes them the region.

use super::{Backing, Detail, Ledger, Setback};
use crate::alu::{Function, Operation};
use crate::checks::byte_set::ByteSet;
use crate::kernel::instruction::Scope;
use crate::memory::{Bytes, Class, Offsets, Region, Request, little_endian};
use crate::report::Party;
use crate::rows::Row;
use crate::threads::At;

#[derive(Clone, Copy)]
pub(super) struct Update {
    cluster: u64,
    offset: usize,
    operand: u64,
}

/// What a worker leaves of a region.
pub struct Finished {
    pub ledger: Ledger,
    bytes: Bytes,
    pub first_write: Option<(u64, Party)>,
}

/// Whether a worker's own total can stand for all of its updates, whichever came first.
fn has_total(Operation { function, ty, .. }: Operation) -> bool {
    use Function::*;
    !ty.is_float() && matches!(function, Add | And | Or | Minimum { .. } | Maximum { .. })
}

impl Ledger {
    /// Before an atomic. A worker's whose result nobody reads can be made again when the copies are merged.
    #[inline]
    pub fn defer(&mut self, at: At, offsets: &Offsets, request: &Request, operands: &[Row]) {
        if !request.class.is_atomic() || !matches!(self.backing, Backing::Copy { .. }) {
            return;
        }
        let is_blind = at.instruction.op.as_memory().is_some_and(|op| {
            op.usage.is_blind
                && op.ordering.scope == Scope::Device
                && op.update.is_some_and(|update| update.function != Function::CompareAndSwap)
        });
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

    /// Lets go of the original, so that the merge can change it in place.
    pub fn finish(mut self, region: &mut Region, first_write: Option<(u64, Party)>) -> Finished {
        self.complete_marks();
        let has_own = std::mem::replace(&mut self.backing, Backing::Final).bytes() > 0;
        let held = std::mem::take(&mut region.bytes);
        let bytes = if has_own { held } else { Bytes::default() };
        Finished { ledger: self, bytes, first_write }
    }
}

/// Whether, in all the copies of one region, no worker could have seen what another did.
pub fn are_apart(all: &[Finished]) -> Result<(), Setback> {
    let ledgers = || all.iter().map(|finished| &finished.ledger);
    let classes = ledgers().fold(0, |all, ledger| all | ledger.classes);
    if classes & (Class::Write.bit() | Class::AtomicWrite.bit()) == 0 {
        return Ok(());
    } else if all[0].ledger.detail == Detail::Marks && classes & Class::Read.bit() != 0 {
        return Err(Setback::Needs(all[0].ledger.index, Detail::Cluster));
    }
    let [mut touched, mut written, mut updated] = <[ByteSet; 3]>::default();
    for [reads, peeks, updates, writes] in ledgers().map(|ledger| &ledger.marks) {
        if writes.meets(&touched) || reads.meets(&written) || peeks.meets(&written) {
            return Err(Setback::NeedsOrder);
        }
        [reads, peeks, writes].into_iter().for_each(|marks| touched.put_all(marks, true));
        written.put_all(writes, true);
        updated.put_all(updates, true);
    }
    let mut operations = ledgers().filter_map(|ledger| ledger.operation);
    let are_alike = operations.next().is_none_or(|first| operations.all(|other| other == first));
    if are_alike && !touched.meets(&updated) { Ok(()) } else { Err(Setback::NeedsOrder) }
}

/// Does to a region what the workers did to their copies of it, which [`are_apart`].
pub fn merge(all: &mut [Finished], region: &mut Region, unset: &mut ByteSet) {
    let operation = all.iter().find_map(|it| it.ledger.operation);
    for Finished { ledger, bytes: own, .. } in &mut *all {
        let written = &ledger.marks[Class::Write as usize];
        unset.put_all(written, false);
        if operation.is_some() || written.is_empty() || region.bytes.try_take_back() {
            for run in written.runs() {
                region.bytes_mut()[run.clone()].copy_from_slice(&own[run]);
            }
        } else {
            region.bytes = completed(std::mem::take(own), written, &region.bytes);
        }
    }

    let Some(operation) = operation else { return };
    let updated = all.iter().flat_map(|it| it.ledger.marks[Class::AtomicWrite as usize].runs());
    updated.for_each(|run| _ = region.fetch(run));
    let (bytes, width) = (region.bytes_mut(), operation.ty.bytes());
    let load = |bytes: &[u8], offset: usize| little_endian(&bytes[offset..][..width]);
    let mut updates = Vec::new();
    for Finished { ledger, bytes: own, .. } in &*all {
        updates.extend(&ledger.updates);
        let totals = ledger.marks[Class::AtomicWrite as usize].runs().into_iter();
        let totals = totals.filter(|_| has_total(operation)).flat_map(|run| run.step_by(width));
        updates.extend(totals.map(|offset| {
            // Every worker's total began at the value that is there, which must count only once.
            let start = if operation.function == Function::Add { load(bytes, offset) } else { 0 };
            Update { cluster: 0, offset, operand: load(own, offset).wrapping_sub(start) }
        }));
    }
    updates.sort_by_key(|update| update.cluster);
    for Update { offset, operand, .. } in updates {
        let new = operation.apply([load(bytes, offset), operand, 0, 0]);
        bytes[offset..][..width].copy_from_slice(&new.to_le_bytes()[..width]);
    }
}

/// A region that is only lent would have to be copied once more, so a worker's copy takes its place.
fn completed(mut copy: Bytes, written: &ByteSet, original: &[u8]) -> Bytes {
    copy.prefer_huge_pages();
    let (mut start, end) = (0, original.len()..original.len());
    for run in written.runs().into_iter().chain([end]) {
        copy.make_mut()[start..run.start].copy_from_slice(&original[start..run.start]);
        start = run.end;
    }
    copy
}
