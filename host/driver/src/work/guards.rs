//! Catches the host touching pinned or managed memory that unfinished work uses.
//!
//! The host's loads and stores are no calls, so they cannot be seen. But the pages can be closed
//! until the host has waited, and the shim then reports the segmentation fault.

use std::ops::Range;

use warplab_sim::{Action, FaultKind};

use crate::program::PAGE;
use crate::state::Process;
use crate::state::pending::Access;
use crate::wire;

const CLOSED: u64 = 0;
const READ_ONLY: u64 = 1;
const OPEN: u64 = 3;

fn pages(access: &Access) -> Range<u64> {
    let ends = access.ranges.first().zip(access.ranges.last());
    ends.map_or(0..0, |(first, last)| {
        first.start as u64 / PAGE * PAGE..(last.end as u64).next_multiple_of(PAGE)
    })
}

/// Brings an allocation's pages up to date with the work that is pending on it. What a kernel
/// updates atomically stays open, since the host may well be polling it.
pub fn update(p: &mut Process, start: u64) {
    let Some(allocation) = p.allocations.holding(start).filter(|it| it.kind.is_mapped()) else {
        return;
    };
    let mut changes = vec![start, allocation.bytes, OPEN];
    for (action, protection) in [(Action::Read, READ_ONLY), (Action::Write, CLOSED)] {
        let mut ranges: Vec<_> =
            p.pending.of(start).filter(|it| it.action == action).map(pages).collect();
        ranges.sort_by_key(|pages| pages.start);
        ranges.dedup_by(|next, kept| {
            let is_joined = next.start <= kept.end;
            kept.end = if is_joined { kept.end.max(next.end) } else { kept.end };
            is_joined
        });
        changes
            .extend(ranges.iter().flat_map(|it| [start + it.start, it.end - it.start, protection]));
    }
    let _ = p.program.ask(wire::PROTECT, &changes, &[]);
}

/// After the host has waited for something.
pub fn reopen(p: &mut Process) {
    p.pending.settle(&p.streams).into_iter().for_each(|start| update(p, start));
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
        touched_early(p, allocation.start, name, offset, &deed);
        return true;
    };
    p.reporter.fault(mistake.about(name, offset).and(&allocation.made_by, "allocated here"));
    false
}

fn touched_early(p: &mut Process, start: u64, name: &str, offset: u64, deed: &str) {
    let byte = offset as usize..offset as usize + 1;
    let written = || p.pending.of(start).filter(|access| access.action == Action::Write);
    // On a page that could be read, it must have been a store.
    let is_store = !written().any(|access| pages(access).contains(&offset));
    let action = if is_store { Action::Write } else { Action::Read };
    let is_rival = |it: &&Access| {
        it.action != Action::Atomic && it.clash(action, std::slice::from_ref(&byte)).is_some()
    };
    let Some(Access { work, action, .. }) = p.pending.of(start).find(is_rival) else {
        // It only shares a page with them.
        let _ = p.program.ask(wire::PROTECT, &[start + offset / PAGE * PAGE, PAGE, OPEN], &[]);
        return;
    };
    let verb = action.verb();
    let why = format!(" without waiting for {}, which {verb} it", work.name);
    let cure = "synchronise the stream, or an event recorded after that work, first";
    let mistake = p.reporter.mistake(FaultKind::Unsynchronised, deed, &why, cure);
    p.reporter.fault(
        mistake
            .about(name, offset)
            .and(&work.site, format!("{verb} it, and may not have finished")),
    );
    // One wait would cure what follows from this, too.
    p.streams.host_waits(&work.moment.into());
    reopen(p);
}
