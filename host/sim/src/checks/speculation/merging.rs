//! Holds the workers' copies of one region against each other, and makes them the region.

use std::ops::Range;
use std::slice::from_ref;

use super::{Finished, PAGE, SpeculativeCopy, Update, has_total};
use crate::alu::Function;
use crate::checks::byte_set::{self, ByteSet};
use crate::memory::{Class, Region, little_endian};

/// Whether, in all the copies of one region, no worker could have seen what another did.
pub fn are_apart(all: &[Finished]) -> bool {
    let copies = || all.iter().map(|finished| &finished.copy);
    if !copies().any(|copy| copy.is_own) {
        return true;
    }
    let is_apart = |sharers: &[(usize, &SpeculativeCopy)], word: usize| {
        let (mut touched, mut touched_twice, mut written, mut updated) = (0, 0, 0, 0);
        for (_, copy) in sharers {
            let [reads, peeks, updates, writes] = copy.marks.each_ref().map(|set| set.word(word));
            touched_twice |= touched & (reads | peeks | writes);
            touched |= reads | peeks | writes;
            (written, updated) = (written | writes, updated | updates);
        }
        touched_twice & written == 0 && touched & updated == 0
    };
    let mut operations = copies().filter_map(|copy| copy.operation);
    operations.next().is_none_or(|first| operations.all(|other| other == first))
        && words(&pages(all)).all(|(word, sharers)| is_apart(sharers, word))
}

/// Does to a region what the workers did to their copies of it, which [`are_apart`].
pub fn merge(all: &[Finished], region: &mut Region, unset: &mut ByteSet) {
    if !all.iter().any(|finished| finished.copy.is_own) {
        return;
    }
    let bytes = region.bytes_mut();
    for finished @ Finished { bytes: own, .. } in all {
        for run in touched(from_ref(finished), Class::Write) {
            bytes[run.clone()].copy_from_slice(&own[run.clone()]);
            unset.clear_range(run);
        }
    }

    let Some(operation) = all.iter().find_map(|finished| finished.copy.operation) else { return };
    let width = operation.ty.bytes();
    let load = |bytes: &[u8], offset: usize| little_endian(&bytes[offset..][..width]);
    let mut updates = Vec::new();
    for finished @ Finished { copy, bytes: own, .. } in all {
        updates.extend(&copy.updates);
        let totals = touched(from_ref(finished), Class::AtomicWrite)
            .into_iter()
            .filter(|_| has_total(operation));
        updates.extend(totals.flat_map(|run| run.step_by(width)).map(|offset| {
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

/// The bytes that have been accessed in this way, in order. Those written count only as that.
pub fn touched(all: &[Finished], class: Class) -> Vec<Range<usize>> {
    byte_set::runs(words(&pages(all)).map(|(word, sharers)| {
        let of = |class| {
            sharers.iter().fold(0, |all, (_, it)| all | it.marks[class as usize].word(word))
        };
        (word, if class == Class::Write { of(class) } else { of(class) & !of(Class::Write) })
    }))
}

/// Each page with each copy that has it, in order.
fn pages(all: &[Finished]) -> Vec<(usize, &SpeculativeCopy)> {
    let copies = all.iter().map(|finished| &finished.copy);
    let mut pages: Vec<_> =
        copies.flat_map(|it| it.pages.iter().map(move |&page| (page, it))).collect();
    pages.sort_by_key(|&(page, _)| page);
    pages
}

/// The number of each word of marks in these pages, and those that have its page.
fn words<T>(pages: &[(usize, T)]) -> impl Iterator<Item = (usize, &[(usize, T)])> {
    pages.chunk_by(|a, b| a.0 == b.0).flat_map(|sharers| {
        let first = sharers[0].0 * PAGE / 64;
        (first..first + PAGE / 64).map(move |word| (word, sharers))
    })
}
