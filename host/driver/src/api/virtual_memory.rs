//! Virtual memory: addresses are reserved, physical memory is made, and the one is mapped to the other.
//!
//! A reservation is one allocation of the simulator's. Physical memory keeps its bytes there while
//! it is mapped, and by itself in between.

use super::Table;
use crate::state::Process;
use crate::state::allocations::{Kind, Mapping, Physical};
use crate::status::{Result, Status, require};
use crate::work::{memory, order};

/// An H100's, of every size and address.
const GRANULARITY: u64 = 2 << 20;

pub const FUNCTIONS: Table = &[
    ("cuMemGetAllocationGranularity", |p, [out, ..]| p.program.put(out, GRANULARITY)),
    // The address that is asked for is a hint.
    ("cuMemAddressReserve", |p, [out, bytes, ..]| {
        require(is_whole(bytes))?;
        let start = memory::create(p, p.context()?, Kind::Reserved, bytes, 0)?;
        p.program.put(out, start)
    }),
    ("cuMemAddressFree", |p, [start, bytes, ..]| {
        let reserved = memory::freeable(p, start, &[Kind::Reserved])?;
        require(
            reserved.bytes == bytes
                && p.allocations.mappings.range(start..start + bytes).next().is_none(),
        )?;
        memory::release(p, start);
        Ok(())
    }),
    ("cuMemCreate", |p, [out, bytes, properties, ..]| {
        const ON_DEVICE: u32 = 1;
        require(is_whole(bytes))?;
        if p.program.int(properties.wrapping_add(8))? != ON_DEVICE {
            return Err(p.reporter.unsupported(
                "the program maps the host's memory with cuMemCreate: use cuMemHostAlloc",
            ));
        }
        memory::check_room(p, bytes, 0)?;
        let handle = p.new_handle();
        p.allocations.physical.insert(handle, Physical { bytes, saved: None });
        p.program.put(out, handle)
    }),
    // A mapping outlives the handle.
    ("cuMemRelease", |p, [handle, ..]| {
        p.allocations.physical.remove(&handle).map(drop).ok_or(Status::INVALID_VALUE)
    }),
    ("cuMemMap", |p, [start, bytes, offset, handle, ..]| map(p, start, bytes, offset, handle)),
    ("cuMemSetAccess", |p, [start, bytes, descriptions, ..]| {
        const READS: u32 = 1;
        const WRITES: u32 = 2;
        let flags = p.program.int(descriptions.wrapping_add(8))?;
        for start in mapped(p, start, bytes)? {
            let permit = |it: &mut Mapping| {
                (it.is_readable, it.is_writable) = (flags & READS != 0, flags & WRITES != 0)
            };
            p.allocations.mappings.entry(start).and_modify(permit);
        }
        Ok(())
    }),
    ("cuMemUnmap", |p, [start, bytes, ..]| {
        let starts = mapped(p, start, bytes)?;
        order::wait_for_all(p, p.context()?)?;
        starts.into_iter().try_for_each(|start| unmap(p, start))
    }),
];

fn is_whole(bytes: u64) -> bool {
    bytes > 0 && bytes.is_multiple_of(GRANULARITY)
}

/// The starts of the mappings that make up a range exactly.
fn mapped(p: &Process, start: u64, bytes: u64) -> Result<Vec<u64>> {
    let within = p.allocations.mappings.range(start..start.saturating_add(bytes));
    let end = within.clone().try_fold(start, |end, (&at, it)| (at == end).then_some(at + it.bytes));
    require(bytes > 0 && end == start.checked_add(bytes)).map(|()| within.map(|it| *it.0).collect())
}

fn map(p: &mut Process, start: u64, bytes: u64, offset: u64, handle: u64) -> Result {
    let reserved = p.allocations.holding(start).filter(|it| it.kind == Kind::Reserved);
    let (first, size) = reserved.map(|it| (it.start, it.bytes)).ok_or(Status::INVALID_VALUE)?;
    require(
        (start - first).is_multiple_of(GRANULARITY)
            && bytes <= size - (start - first)
            && offset == 0,
    )?;
    let before = p.allocations.mappings.range(..start + bytes).next_back();
    require(before.is_none_or(|(at, it)| at + it.bytes <= start))?;
    if p.allocations.mappings.values().any(|it| it.physical == handle) {
        return Err(p.reporter.unsupported(
            "the program maps one piece of physical memory at two addresses at once",
        ));
    }
    let physical = p.allocations.physical.get_mut(&handle).filter(|it| it.bytes == bytes);
    if let Some((contents, gaps)) = physical.ok_or(Status::INVALID_VALUE)?.saved.take() {
        p.simulator.write(start, &contents).map_err(|_| Status::UNKNOWN)?;
        gaps.iter().for_each(|gap| p.simulator.mark_unwritten(start + gap.start as u64, gap.len()));
    }
    p.allocations
        .mappings
        .insert(start, Mapping { bytes, physical: handle, is_readable: false, is_writable: false });
    Ok(())
}

fn unmap(p: &mut Process, start: u64) -> Result {
    let Mapping { bytes, physical, .. } =
        p.allocations.mappings.remove(&start).ok_or(Status::INVALID_VALUE)?;
    if let Some(physical) = p.allocations.physical.get_mut(&physical) {
        let contents =
            p.simulator.read(start, bytes as usize).map_err(|_| Status::UNKNOWN)?.to_vec();
        physical.saved = Some((contents, p.simulator.gaps(start, bytes as usize)));
    }
    p.simulator.mark_unwritten(start, bytes as usize);
    Ok(())
}
