//! Allocating and freeing, and the simulator's copies of the memory that lives on the host.

use std::ops::Range;

use warplab_sim::{Action, FaultKind};

use super::order::{self, Job, Use};
use super::{capture, guards};
use crate::state::Handle;
use crate::state::Process;
use crate::state::allocations::{Allocation, Kind, MEMORY_BYTES};
use crate::state::pending::Nature;
use crate::status::{Result, Status, require};
use crate::wire::PAGE;

const H100_MEMORY_BYTES: u64 = 80 << 30;

/// What only the simulator has no room for is also reported as unsupported.
pub fn check_room(p: &mut Process, bytes: u64, in_use: u64) -> Result {
    if bytes <= MEMORY_BYTES - in_use {
        let check = p.simulator.settings().check_memory;
        let Some(Err(why)) = check.map(|check| check(bytes as usize)) else { return Ok(()) };
        p.reporter.unsupported(format!("the simulator has no room for an allocation: {why}"));
    } else if bytes < H100_MEMORY_BYTES - in_use {
        let limit = MEMORY_BYTES >> 30;
        p.reporter.unsupported(format!(
            "the program wants more than the simulator's {limit} GiB of memory"
        ));
    }
    p.reporter.detail = format!(": it asks for {bytes} bytes");
    Err(Status::OUT_OF_MEMORY)
}

/// Allocates device, pinned or managed memory, and stores its address at `out`.
pub fn allocate(p: &mut Process, out: u64, kind: Kind, bytes: u64, flags: u32) -> Result {
    let context = p.context()?;
    p.program.put(out, 0)?;
    capture::check_unsafe_call(p)?;
    create(p, context, kind, bytes, flags).and_then(|start| p.program.put(out, start))
}

/// Returns its address.
pub fn create(p: &mut Process, context: Handle, kind: Kind, bytes: u64, flags: u32) -> Result<u64> {
    // The runtime gives null for nothing, and so does the driver for pinned or stream-ordered memory.
    if bytes == 0 {
        let function = &*p.reporter.site.function;
        return require(!["cuMemAlloc", "cuMemAllocManaged"].contains(&function)).map(|()| 0);
    }
    let in_use = if kind == Kind::Pinned { 0 } else { p.allocations.bytes_in_use };
    check_room(p, bytes, in_use)?;
    let name = new_name(p);
    let start = match kind.is_mapped() {
        true => map(p, bytes)?,
        false => p.simulator.allocate_bytes(&name, bytes as usize),
    };
    p.allocations.bytes_in_use += if kind == Kind::Pinned { 0 } else { bytes };
    let allocation =
        Allocation { flags, context: Some(context), ..describe(p, start, bytes, kind, name) };
    if kind.is_on_host() {
        expose(p, &allocation);
    }
    p.allocations.all.insert(start, allocation);
    Ok(start)
}

/// The turn of a stream-ordered allocation has come. What is not ordered after this uses it too soon.
pub fn allocated_in_turn(p: &mut Process, job: &mut Job, start: u64) -> Result {
    let Some(allocation) = p.allocations.holding(start).cloned() else { return Ok(()) };
    p.simulator.mark_unwritten(start, allocation.bytes as usize);
    let work = job.work(p, &p.reporter.site.function, Nature::Allocation);
    order::account_for(p, job, &work, vec![whole(&allocation)]);
    Ok(())
}

fn whole(Allocation { start, name, bytes, .. }: &Allocation) -> Use {
    let ranges = std::iter::once(0..*bytes as usize).collect();
    Use { start: *start, name: name.clone(), action: Action::Write, ranges }
}

pub fn map(p: &mut Process, bytes: u64) -> Result<u64> {
    let start = p.allocations.place_mapping(bytes).ok_or(Status::OUT_OF_MEMORY)?;
    p.program.map(start, bytes).map(|()| start)
}

fn new_name(p: &mut Process) -> String {
    let named = p.source.buffer_name(&p.reporter.site.frames, p.reporter.site.is_python);
    named.unwrap_or(format!("buffer{}", p.allocations.made + 1))
}

/// An allocation that the call in hand has made.
pub fn describe(p: &mut Process, start: u64, bytes: u64, kind: Kind, name: String) -> Allocation {
    p.allocations.made += 1;
    let (number, made_by) = (p.allocations.made, p.reporter.site.clone());
    Allocation {
        start,
        bytes,
        kind,
        flags: 0,
        own_pages: if kind.is_mapped() {
            start..start + bytes.next_multiple_of(PAGE)
        } else {
            0..0
        },
        name,
        number,
        context: None,
        made_by,
        freed_by: None,
    }
}

pub fn register(p: &mut Process, start: u64, bytes: u64, flags: u32) -> Result {
    let (context, last) = (p.context()?, start.wrapping_add(bytes).wrapping_sub(1));
    require((1..=MEMORY_BYTES).contains(&bytes) && start <= last)?;
    if let Some(other) =
        p.allocations.holding(start).or(p.allocations.all.range(start..=last).next().map(|it| it.1))
    {
        require(other.kind == Kind::Registered)?;
        return Err(Status::HOST_MEMORY_ALREADY_REGISTERED);
    }
    p.program.read(start, 1).and(p.program.read(last, 1))?;
    const READ_ONLY: u32 = 8;
    let name = p.reporter.site.frames.first().and_then(|at| p.source.registered_name(at));
    let name = name.unwrap_or(format!("registered{}", p.allocations.made + 1));
    let allocation = Allocation {
        own_pages: if flags & READ_ONLY == 0 { own_pages(p, start, bytes) } else { 0..0 },
        flags,
        context: Some(context),
        ..describe(p, start, bytes, Kind::Registered, name)
    };
    expose(p, &allocation);
    p.allocations.all.insert(start, allocation);
    Ok(())
}

/// The pages at either end of the program's own memory may hold anything else, its stack included.
/// But glibc's `malloc` maps a large block by itself, and says so in the word before it.
fn own_pages(p: &mut Process, start: u64, bytes: u64) -> Range<u64> {
    const HEADER_BYTES: u64 = 16;
    const IS_MAPPED: u64 = 2;
    let mapping = start.wrapping_sub(HEADER_BYTES);
    let size = (HEADER_BYTES + bytes + 8).next_multiple_of(PAGE);
    match mapping.is_multiple_of(PAGE) && p.program.words(mapping) == Ok([0, size | IS_MAPPED]) {
        true => mapping..mapping + size,
        false => start.next_multiple_of(PAGE)..(start + bytes) / PAGE * PAGE,
    }
}

/// Lets kernels reach new memory of the host's, wherever they come by its address.
fn expose(p: &mut Process, Allocation { start, bytes, kind, name, .. }: &Allocation) {
    let mirror = p.simulator.allocate_mirror(name, *bytes as usize, p.program.source(*start));
    match kind.is_mapped() {
        true => p.simulator.alias(mirror, *start),
        false => p.simulator.alias_exactly(mirror, *start),
    }
    p.allocations.mirrors.insert(*start, mirror);
}

/// Gives the host these parts of a mirror, which a kernel has written. They are in order.
pub fn write_back(p: &mut Process, (mirror, host): (u64, u64), ranges: &[Range<usize>]) -> Result {
    /// Past this many pieces, it is quicker to read and write all that lies between near ones.
    const MOST_WRITES: usize = 256;
    let is_near = |one: &Range<usize>, next: &Range<usize>| {
        ranges.len() > MOST_WRITES && next.start - one.end < PAGE as usize
    };
    for near in ranges.chunk_by(is_near) {
        let (start, end) = (near[0].start, near[near.len() - 1].end);
        let part = |range: &Range<usize>| {
            p.simulator.read(mirror + range.start as u64, range.len()).map_err(|_| Status::UNKNOWN)
        };
        if let [only] = near {
            p.program.write(host + start as u64, part(only)?)?;
            continue;
        }
        let mut bytes = p.program.read(host + start as u64, end - start)?;
        for range in near {
            bytes[range.start - start..range.end - start].copy_from_slice(part(range)?);
        }
        p.program.write(host + start as u64, &bytes)?;
    }
    Ok(())
}

pub const ON_DEVICE: &[Kind] = &[Kind::Device, Kind::Pooled, Kind::OfGraph, Kind::Managed];

/// Frees memory of one of these kinds. That waits for all work first, unless it is stream-ordered.
pub fn free(p: &mut Process, address: u64, kinds: &[Kind]) -> Result {
    if address == 0 {
        return Ok(());
    }
    let allocation = freeable(p, address, kinds)?;
    capture::check_unsafe_call(p)?;
    let context = allocation.context.ok_or(Status::INVALID_VALUE)?;
    if !matches!(allocation.kind, Kind::Pooled | Kind::OfGraph) {
        order::wait_for_all(p, context)?;
    } else if let Some(user) =
        { p.pending.of(address) }.find(|it| it.work.nature != Nature::Allocation)
    {
        let (name, verb) = (&allocation.name, user.verb());
        let why = format!(" without waiting for {}, which {verb} it", user.work.name);
        let cure = "a plain free of stream-ordered memory waits for nothing: free it on that stream, or synchronise first";
        let mistake =
            p.reporter.mistake(FaultKind::Unsynchronised, &format!("frees `{name}`"), &why, cure);
        let mistake = mistake
            .about(name, 0)
            .and(&user.work.site, format!("{verb} it, and may not have finished"));
        p.reporter.fault(mistake);
    }
    if allocation.kind != Kind::OfGraph {
        release(p, address);
    }
    Ok(())
}

pub fn free_in_turn(p: &mut Process, job: &mut Job, start: u64) -> Result {
    let allocation = freeable(p, start, ON_DEVICE)?;
    let work = job.plain_work(p);
    order::check(p, job, &work, &whole(&allocation));
    if allocation.kind == Kind::OfGraph {
        p.simulator.mark_unwritten(start, allocation.bytes as usize);
    } else {
        release(p, start);
    }
    Ok(())
}

pub fn freeable(p: &mut Process, address: u64, kinds: &[Kind]) -> Result<Allocation> {
    let invalid =
        |deed: &str, why: &str, cure| p.reporter.mistake(FaultKind::InvalidCall, deed, why, cure);
    let mistake = match p.allocations.near(address) {
        None => {
            let cure = "free each pointer with the counterpart of the function that allocated it";
            invalid(&format!("frees {address:#x}"), ", which CUDA did not allocate", cure)
        }
        Some(allocation @ Allocation { name, start, .. }) => {
            let mistake = match &allocation.freed_by {
                // Destructors do run in this order, and the memory is gone either way.
                Some(site) if !site.function.contains("Free") => return Err(Status::INVALID_VALUE),
                Some(site) => {
                    let (deed, cure) = (
                        format!("frees `{name}`"),
                        "free it once; two pointers or owners may be sharing it",
                    );
                    p.reporter
                        .mistake(
                            FaultKind::DoubleFree,
                            &deed,
                            ", which has been freed already",
                            cure,
                        )
                        .and(site, "first freed here")
                }
                None if address != *start => {
                    let deed = format!("frees byte {} of `{name}`", address - start);
                    invalid(
                        &deed,
                        ", which is not its start",
                        "free the pointer that the allocation gave",
                    )
                }
                None if !kinds.contains(&allocation.kind) || allocation.context.is_none() => {
                    let why = format!(", which came from {}", allocation.made_by.function);
                    invalid(
                        &format!("frees `{name}`"),
                        &why,
                        "free each pointer with the counterpart of the function that allocated it",
                    )
                }
                None => return Ok(allocation.clone()),
            };
            mistake.about(name, 0).and(&allocation.made_by, "allocated here")
        }
    };
    p.reporter.fault(mistake);
    Err(Status::INVALID_VALUE)
}

/// Takes a live allocation away, in the name of the call in hand.
pub fn release(p: &mut Process, start: u64) {
    p.pending.forget(start);
    guards::update(p, start, 0..usize::MAX);
    let Some(allocation) = p.allocations.all.get_mut(&start) else { return };
    allocation.freed_by = Some(p.reporter.site.clone());
    let Allocation { kind, bytes, .. } = *allocation;
    let mirror = p.allocations.mirrors.remove(&start);
    if let Some(region) = mirror.or((!kind.is_on_host() && kind != Kind::Variable).then_some(start))
    {
        let _ = p.simulator.free(region);
    }
    match kind {
        Kind::Registered => _ = p.allocations.all.remove(&start),
        Kind::Pinned | Kind::Variable => {}
        _ => p.allocations.bytes_in_use -= bytes,
    }
    p.program.unmap(start);
}
