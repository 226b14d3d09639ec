//! Catches the host touching pinned, managed or registered memory that unfinished work uses.
//!
//! The host's loads and stores are no calls, so they cannot be seen. But the pages can be closed
//! until the host has waited, and the shim then reports the segmentation fault. Registered memory
//! may share its first and last pages with anything. At those edges a store is found by the byte
//! that it has changed, and the shim steps through the program to find a load.

use std::ops::Range;

use warplab_sim::{Action, FaultKind};

use crate::state::Process;
use crate::state::allocations::{Allocation, Kind};
use crate::state::pending::{Access, Nature, span};
use crate::state::reporter::Mistake;
use crate::wire::{self, CLOSED, OPEN, PAGE, READ_ONLY};

/// After an access that only shares a page with some work, the page is closed again. That is slow,
/// so it is done only this often between two waits.
const MOST_STEPS: u32 = 64;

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
    check_edges(p);
    p.watch.steps = 0;
    p.pending.settle(&p.streams).into_iter().for_each(|start| update(p, start, 0..usize::MAX));
    p.watch.edges.retain(|&(start, _), _| p.pending.of(start).next().is_some());
}

/// After some work has been done on an allocation.
pub fn copy_edges(p: &mut Process, start: u64) {
    let registered = p.allocations.holding(start).filter(|it| it.kind == Kind::Registered);
    let Some(Allocation { own_pages: own, bytes, .. }) = registered.cloned() else { return };
    let edges = match own.is_empty() {
        true => [start..start + bytes.min(2 * PAGE), 0..0],
        false => [start..own.start, own.end..start + bytes],
    };
    for edge in edges.into_iter().filter(|edge| !edge.is_empty()) {
        if let Ok(copy) = p.program.read(edge.start, (edge.end - edge.start) as usize) {
            p.watch.edges.insert((start, (edge.start - start) as usize), copy);
        }
    }
}

/// The start and the end of each run of bytes at an edge that unfinished work writes.
pub fn unready_edges(p: &Process) -> Vec<u64> {
    const MOST_RUNS: usize = 16;
    let runs = p.watch.edges.iter().flat_map(|(&(start, offset), copy)| {
        let writes = guarded(p, start).filter(|it| it.action != Action::Read);
        writes.flat_map(|it| &it.ranges).filter_map(move |bytes| {
            let [first, end] = [bytes.start.max(offset), bytes.end.min(offset + copy.len())];
            (first < end).then_some([start + first as u64, start + end as u64])
        })
    });
    runs.take(MOST_RUNS).flatten().collect()
}

/// Before more work is done, and before what the host has waited for is forgotten.
pub fn check_edges(p: &mut Process) {
    for ((start, offset), old) in std::mem::take(&mut p.watch.edges) {
        let Some(Allocation { name, .. }) = p.allocations.holding(start) else { continue };
        let Ok(new) = p.program.read(start + offset as u64, old.len()) else { continue };
        let changed = (offset..).zip(old.iter().zip(&new)).filter(|(_, (old, new))| old != new);
        let changed: Vec<_> = changed.map(|(byte, _)| byte..byte + 1).collect();
        let rival = guarded(p, start).find_map(|it| Some((it, it.clash(Action::Write, &changed)?)));
        if let Some((access, byte)) = rival {
            let deed = format!("finds that the host has changed byte {byte} of `{name}`");
            let mistake = overtaken(p, &deed, access).about(name, byte as u64);
            p.reporter.fault(mistake);
        }
        p.watch.edges.insert((start, offset), new);
    }
}

fn overtaken(p: &Process, deed: &str, access @ Access { work, .. }: &Access) -> Mistake {
    let why = format!(" without waiting for {}, which {} it", work.name, access.verb());
    let cure = "synchronise the stream, or an event recorded after that work, first";
    let label = format!("{} it, and may not have finished", access.verb());
    p.reporter.mistake(FaultKind::Unsynchronised, deed, &why, cure).and(&work.site, label)
}

/// The host has run the instruction that some pages were opened for.
pub fn stepped(p: &mut Process) {
    for (start, byte) in std::mem::take(&mut p.watch.stepping) {
        update(p, start, byte..byte + 1);
    }
}

/// The host is about to touch these bytes, or Linux for it, as for a `read` or a `write`.
pub fn touching(p: &mut Process, address: u64, length: u64, action: Action) {
    if let Some(allocation) =
        p.allocations.holding(address).filter(|it| it.kind.is_on_host()).cloned()
    {
        let offset = address - allocation.start;
        let end = offset.saturating_add(length).min(allocation.bytes);
        admit(p, &allocation, offset as usize..end as usize, action);
    }
}

/// The host has had a segmentation fault on one of these addresses. Says how it is to go on.
pub fn touched(p: &mut Process, suspects: &[u64]) -> u64 {
    let found =
        suspects.iter().find_map(|&address| Some((address, p.allocations.near(address)?.clone())));
    let Some((address, allocation)) = found else { return wire::CRASH };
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
        p.watch.steps += 1;
        if !allocation.own_pages.contains(&address) {
            return wire::CRASH;
        } else if p.watch.steps > MOST_STEPS {
            return wire::GO_ON;
        }
        p.watch.stepping.push((allocation.start, offset as usize));
        return wire::STEP;
    };
    p.reporter.fault(mistake.about(name, offset).and(&allocation.made_by, "allocated here"));
    wire::CRASH
}

/// Opens the pages of these bytes, and reports any work that the host has overtaken there. It may
/// only share a page with some.
fn admit(p: &mut Process, allocation: &Allocation, bytes: Range<usize>, action: Action) {
    let (name, touched) = (&allocation.name, std::slice::from_ref(&bytes));
    let rival = guarded(p, allocation.start).find_map(|it| Some((it, it.clash(action, touched)?)));
    if let Some((access, byte)) = rival {
        let moment = access.work.moment;
        let mistake = overtaken(p, &format!("touches byte {byte} of `{name}`"), access);
        p.reporter.fault(mistake.about(name, byte as u64));
        // One wait would cure what follows from this, too.
        p.streams.host_waits(&moment.into());
        reopen(p);
    }
    let pages = pages(allocation, bytes);
    if !pages.is_empty() {
        let _ = p.program.ask(wire::PROTECT, &[pages.start, pages.end - pages.start, OPEN], &[]);
    }
}
