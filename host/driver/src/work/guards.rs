//! Catches the host touching pinned, managed or registered memory that unfinished work uses.
//!
//! The host's loads and stores are no calls, so they cannot be seen. But the pages can be closed
//! until the host has waited, and the shim then reports the segmentation fault.

use std::ops::Range;

use warplab_sim::{Action, FaultKind};

use crate::program::PAGE;
use crate::state::Process;
use crate::state::allocations::Allocation;
use crate::state::pending::{Access, Nature, span};
use crate::wire;

const CLOSED: u64 = 0;
const READ_ONLY: u64 = 1;
const OPEN: u64 = 3;

/// The addresses of the pages that hold these bytes of an allocation, as far as they are its own.
fn pages(allocation: &Allocation, bytes: Range<usize>) -> Range<u64> {
    let Allocation { start, own_pages: own, .. } = allocation;
    let [first, end] = [bytes.start, bytes.end].map(|byte| start + byte as u64);
    (first / PAGE * PAGE).max(own.start)..end.next_multiple_of(PAGE).min(own.end)
}

/// The accesses that the host must keep clear of.
fn guarded(p: &Process, start: u64) -> impl Iterator<Item = &Access> {
    p.pending.of(start).filter(|it| it.work.nature != Nature::Kernel { talks_to_host: true })
}

/// Brings the pages of some bytes of an allocation up to date with the work that is pending.
pub fn update(p: &mut Process, start: u64, bytes: Range<usize>) {
    let Some(allocation) = p.allocations.holding(start) else { return };
    let window = pages(allocation, bytes.start..bytes.end.min(allocation.bytes as usize));
    if window.is_empty() {
        return;
    }
    let mut changes = vec![window.start, window.end - window.start, OPEN];
    for (is_read, protection) in [(true, READ_ONLY), (false, CLOSED)] {
        let accesses = guarded(p, start).filter(|it| (it.action == Action::Read) == is_read);
        let ranges = accesses.map(|it| pages(allocation, span(&it.ranges)));
        let ranges = ranges.map(|it| it.start.max(window.start)..it.end.min(window.end));
        let mut ranges: Vec<_> = ranges.filter(|it| !it.is_empty()).collect();
        ranges.sort_by_key(|pages| pages.start);
        ranges.dedup_by(|next, kept| {
            let is_joined = next.start <= kept.end;
            kept.end = if is_joined { kept.end.max(next.end) } else { kept.end };
            is_joined
        });
        changes.extend(ranges.iter().flat_map(|it| [it.start, it.end - it.start, protection]));
    }
    let _ = p.program.ask(wire::PROTECT, &changes, &[]);
}

/// After the host has waited for something.
pub fn reopen(p: &mut Process) {
    p.pending.settle(&p.streams).into_iter().for_each(|start| update(p, start, 0..usize::MAX));
}

/// Linux is about to touch these bytes for the host, as for a `read` or a `write`.
pub fn touching(p: &mut Process, address: u64, length: u64, action: Action) {
    if let Some(allocation) =
        p.allocations.holding(address).filter(|it| it.kind.is_on_host()).cloned()
    {
        let offset = address - allocation.start;
        let end = offset.saturating_add(length).min(allocation.bytes);
        admit(p, &allocation, offset as usize..end as usize, action);
    }
}

/// The host has had a segmentation fault on one of these addresses. Says whether it may go on.
pub fn touched(p: &mut Process, suspects: &[u64]) -> bool {
    let found =
        suspects.iter().find_map(|&address| Some((address, p.allocations.near(address)?.clone())));
    let Some((address, allocation)) = found else { return false };
    let (name, offset) = (&allocation.name, address - allocation.start);
    let deed = format!("touches byte {offset} of `{name}`");
    let mistake = if !allocation.kind.is_on_host() {
        let cure = "copy it to the host first, or allocate it as managed memory";
        p.reporter.mistake(FaultKind::DevicePointer, &deed, ", which is device memory", cure)
    } else if let Some(site) = &allocation.freed_by {
        let cure = "free it after its last use";
        p.reporter
            .mistake(FaultKind::UseAfterFree, &deed, ", which has been freed", cure)
            .and(site, "freed here")
    } else if offset >= allocation.bytes.next_multiple_of(PAGE) {
        let why = format!(", which has {}", super::counted(allocation.bytes, "byte"));
        p.reporter.mistake(
            FaultKind::OutOfBounds,
            &deed,
            &why,
            "check the index, and that the size is in bytes",
        )
    } else {
        let is_closed = |it: &Access| {
            it.action != Action::Read && pages(&allocation, span(&it.ranges)).contains(&address)
        };
        // On a page that could be read, it must have been a store.
        let is_store = !guarded(p, allocation.start).any(is_closed);
        let action = if is_store { Action::Write } else { Action::Read };
        admit(p, &allocation, offset as usize..offset as usize + 1, action);
        return allocation.own_pages.contains(&address);
    };
    p.reporter.fault(mistake.about(name, offset).and(&allocation.made_by, "allocated here"));
    false
}

/// Opens the pages of these bytes, and reports any work that the host has overtaken there. It may
/// only share a page with some.
fn admit(p: &mut Process, allocation: &Allocation, bytes: Range<usize>, action: Action) {
    let (name, touched) = (&allocation.name, std::slice::from_ref(&bytes));
    let rival = guarded(p, allocation.start).find_map(|it| Some((it, it.clash(action, touched)?)));
    if let Some((access @ Access { work, .. }, byte)) = rival {
        let (deed, verb, moment) =
            (format!("touches byte {byte} of `{name}`"), access.verb(), work.moment);
        let why = format!(" without waiting for {}, which {verb} it", work.name);
        let cure = "synchronise the stream, or an event recorded after that work, first";
        let mistake = p.reporter.mistake(FaultKind::Unsynchronised, &deed, &why, cure);
        let label = format!("{verb} it, and may not have finished");
        p.reporter.fault(mistake.about(name, byte as u64).and(&work.site, label));
        // One wait would cure what follows from this, too.
        p.streams.host_waits(&moment.into());
        reopen(p);
    }
    let pages = pages(allocation, bytes);
    if !pages.is_empty() {
        let _ = p.program.ask(wire::PROTECT, &[pages.start, pages.end - pages.start, OPEN], &[]);
    }
}
