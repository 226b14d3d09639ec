//! Copies and memsets, of one to three dimensions.

use std::ops::Range;

use warplab_sim::{Action, FaultKind};

use super::counted;
use super::order::{self, Job, Use};
use crate::state::Process;
use crate::state::allocations::{Allocation, Kind, MEMORY_BYTES};
use crate::state::operations::{Claim, Extent, Fill, Side, Transfer};
use crate::state::streams::Return;
use crate::status::{Result, Status, require};
use crate::wire;

const SWAPPED: &str = "check the order of the pointers, and the direction of the copy";

const PIECE_BYTES: usize = 1 << 20;

/// A side that has passed its checks.
pub struct Place {
    /// None for pageable memory, which is all the host memory that CUDA has not been told of.
    allocation: Option<Allocation>,
    side: Side,
    extent: Extent,
}

impl Place {
    fn kind(&self) -> Option<Kind> {
        self.allocation.as_ref().map(|it| it.kind)
    }

    pub fn name(&self) -> String {
        self.allocation.as_ref().map_or(String::new(), |it| it.name.clone())
    }

    pub fn is_on_device(&self) -> bool {
        self.kind().is_some_and(|kind| !kind.is_on_host())
    }

    /// The address of each.
    pub fn rows(&self) -> impl Iterator<Item = u64> + use<> {
        let (Side { address, pitch, rows, .. }, [_, height, depth]) = (self.side, self.extent);
        let offsets =
            (0..depth).flat_map(move |z| (0..height).map(move |y| (z * rows + y) * pitch));
        offsets.map(move |offset| address.wrapping_add(offset))
    }

    /// The offsets of the pieces in which a row is moved, so that no second copy of all of it is made.
    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let width = self.extent[0] as usize;
        (0..width).step_by(PIECE_BYTES).map(move |start| start..width.min(start + PIECE_BYTES))
    }

    /// A row, and the parts of it that nothing has written.
    pub fn load(&self, p: &mut Process, row: u64) -> Result<(Vec<u8>, Vec<Range<usize>>)> {
        self.load_piece(p, row, 0..self.extent[0] as usize)
    }

    /// The parts are counted from the piece's start.
    fn load_piece(
        &self,
        p: &mut Process,
        row: u64,
        piece: Range<usize>,
    ) -> Result<(Vec<u8>, Vec<Range<usize>>)> {
        let (start, width) = (row.wrapping_add(piece.start as u64), self.extent[0] as usize);
        if self.is_on_device() {
            let bytes = p.simulator.read(start, piece.len()).map_err(unknown)?.to_vec();
            return Ok((bytes, p.simulator.gaps(start, piece.len())));
        }
        let bytes = p.program.read(start, piece.len());
        Ok((bytes.map_err(|status| unreachable(p, row, width, "reads", status))?, Vec::new()))
    }

    pub fn store(&self, p: &mut Process, row: u64, bytes: &[u8]) -> Result {
        self.store_piece(p, row, 0, bytes)
    }

    fn store_piece(&self, p: &mut Process, row: u64, offset: usize, bytes: &[u8]) -> Result {
        let (start, width) = (row.wrapping_add(offset as u64), self.extent[0] as usize);
        if self.is_on_device() {
            return p.simulator.write(start, bytes).map_err(unknown);
        }
        p.program.write(start, bytes).map_err(|status| unreachable(p, row, width, "writes", status))
    }

    pub fn usage(&self, action: Action) -> Option<Use> {
        let Allocation { start, name, .. } = self.allocation.as_ref()?;
        let offsets = self.rows().map(|row| (row - start) as usize);
        let ranges = offsets.map(|at| at..at + self.extent[0] as usize).collect();
        Some(Use { start: *start, name: name.clone(), action, ranges })
    }
}

/// The source and the target.
fn places(
    p: &mut Process,
    &Transfer { mut to, mut from, mut extent }: &Transfer,
) -> Result<[Place; 2]> {
    if extent[2] == 1 && to.pitch == extent[0] && from.pitch == extent[0] {
        extent = [extent[0].saturating_mul(extent[1]), 1, 1];
        (to.pitch, from.pitch) = (0, 0);
    }
    Ok([place(p, from, extent, Action::Read)?, place(p, to, extent, Action::Write)?])
}

/// Checks a copy, and says when its call returns. See "API synchronization behavior" in CUDA's manual.
pub fn check_copy(p: &mut Process, transfer: &Transfer, is_async: bool) -> Result<Return> {
    let [source, target] = places(p, transfer)?;
    for place in [&source, &target] {
        if let (Some(Allocation { name, .. }), true) =
            (&place.allocation, place.is_on_device() && place.side.claim == Claim::Host)
        {
            let deed = format!("takes `{name}` for host memory");
            let why = ", but it is the device's; an H100 copies it all the same";
            let mistake = p.reporter.mistake(FaultKind::DevicePointer, &deed, why, SWAPPED);
            p.reporter.warn(mistake.about(name, 0));
        }
    }
    let is_hosts = |place: &Place| !place.is_on_device() && place.kind() != Some(Kind::Managed);
    Ok(match (source.kind(), target.kind()) {
        (_, None) => Return::WhenDone,
        _ if is_hosts(&source) && is_hosts(&target) => Return::WhenDone,
        (None, _) if is_async => Return::WhenStaged,
        (None, _) if target.is_on_device() => Return::WhenStarted,
        _ if is_async || source.is_on_device() && target.is_on_device() => Return::AtOnce,
        _ => Return::WhenDone,
    })
}

pub fn copy(p: &mut Process, job: &mut Job, transfer: &Transfer) -> Result {
    let [source, target] = places(p, transfer)?;
    let (extent, work) = (source.extent, job.plain_work(p));
    let uses = [source.usage(Action::Read), target.usage(Action::Write)];
    order::account_for(p, job, &work, uses.into_iter().flatten().collect());

    let mut gaps = Vec::new();
    for (from, to) in source.rows().zip(target.rows()) {
        if source.is_on_device() && target.is_on_device() {
            p.simulator.copy(from, to, extent[0] as usize).map_err(unknown)?;
            continue;
        }
        for piece in source.pieces() {
            let (bytes, unwritten) = source.load_piece(p, from, piece.clone())?;
            target.store_piece(p, to, piece.start, &bytes)?;
            let start = from + piece.start as u64;
            gaps.extend(
                unwritten.iter().map(|gap| start + gap.start as u64..start + gap.end as u64),
            );
        }
    }
    if let Some(allocation) = source.allocation.as_ref().filter(|_| !gaps.is_empty()) {
        report_gaps(p, allocation, &gaps, source.side.address, extent.iter().product());
    }
    Ok(())
}

/// Checks a memset, and says when its call returns.
pub fn check_fill(
    p: &mut Process,
    Fill { to, pattern, extent }: &Fill,
    is_async: bool,
) -> Result<Return> {
    require((to.address | to.pitch).is_multiple_of(pattern.len() as u64))?;
    let target = place(p, *to, *extent, Action::Write)?;
    Ok(if is_async || target.is_on_device() { Return::AtOnce } else { Return::WhenDone })
}

pub fn set(p: &mut Process, job: &mut Job, Fill { to, pattern, extent }: &Fill) -> Result {
    let (target, work) = (place(p, *to, *extent, Action::Write)?, job.plain_work(p));
    order::account_for(p, job, &work, target.usage(Action::Write).into_iter().collect());
    let bytes = pattern.repeat(PIECE_BYTES.min(extent[0] as usize) / pattern.len());
    target.rows().try_for_each(|row| {
        target.pieces().try_for_each(|it| target.store_piece(p, row, it.start, &bytes[..it.len()]))
    })
}

fn unknown(_: warplab_sim::Error) -> Status {
    Status::UNKNOWN
}

pub fn place(
    p: &mut Process,
    side: Side,
    extent @ [width, height, depth]: Extent,
    action: Action,
) -> Result<Place> {
    let Side { address, claim, pitch, rows } = side;
    if (height > 1 || depth > 1 || pitch != 0) && pitch < width || depth > 1 && rows < height {
        let deed = format!("has rows of {}", counted(width, "byte"));
        let cure = "give the width and both pitches in bytes, and the height in rows";
        let mistake = p.reporter.mistake(
            FaultKind::InvalidCall,
            &deed,
            &format!(" that overlap, at a pitch of {pitch}"),
            cure,
        );
        let is_runtime =
            p.call.is_runtime && height > 1 && p.reporter.site.function.contains("Memcpy");
        return Err(p.reporter.refuse(
            mistake,
            if is_runtime { Status::INVALID_PITCH } else { Status::INVALID_VALUE },
        ));
    }
    let offset_of =
        |slice: u64, row: u64| slice.saturating_mul(rows).saturating_add(row).saturating_mul(pitch);
    let span = offset_of(depth - 1, height - 1).saturating_add(width);
    let (verb, amount) = (action.verb(), counted(span, "byte"));
    let allocation = p.allocations.near(address).cloned();
    let mistake = match &allocation {
        None if claim == Claim::Device
            || wire::DEVICE_ADDRESSES.contains(&address)
            || span > MEMORY_BYTES =>
        {
            let deed = format!("{verb} {amount} at {address:#x}");
            Some(match claim == Claim::Device && p.program.read(address, 1).is_ok() {
                true => p.reporter.mistake(
                    FaultKind::HostPointer,
                    &deed,
                    ", which is host memory, as if it were the device's",
                    SWAPPED,
                ),
                false => p.reporter.mistake(
                    FaultKind::OutOfBounds,
                    &deed,
                    ", which is in no allocation",
                    "check that it was allocated, and that the allocation succeeded",
                ),
            })
        }
        None => None,
        Some(allocation @ Allocation { name, start, bytes, .. }) => {
            let offset = address - start;
            let from = if offset == 0 { "of".to_owned() } else { format!("from byte {offset} of") };
            let deed = format!("{verb} {amount} {from} `{name}`");
            let mistake = if let Some(site) = &allocation.freed_by {
                let mistake = p.reporter.mistake(
                    FaultKind::UseAfterFree,
                    &deed,
                    ", which has been freed",
                    "free it after its last use",
                );
                Some(mistake.and(site, "freed here"))
            } else if offset.saturating_add(span) > *bytes {
                let why = format!(", which has {}", counted(*bytes, "byte"));
                let cure =
                    "give the allocation and this call the same size, in bytes and not in elements";
                Some(p.reporter.mistake(FaultKind::OutOfBounds, &deed, &why, cure))
            } else {
                None
            };
            mistake.map(|mistake| match allocation.kind {
                Kind::Variable => mistake.about(name, offset),
                _ => mistake.about(name, offset).and(&allocation.made_by, "allocated here"),
            })
        }
    };
    if let Some(mistake) = mistake {
        return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
    }
    Ok(Place { allocation, side, extent })
}

fn unreachable(p: &mut Process, address: u64, bytes: usize, verb: &str, status: Status) -> Status {
    if status != Status::INVALID_VALUE {
        return status;
    }
    let deed = format!("{verb} {} of host memory at {address:#x}", counted(bytes, "byte"));
    let cure = "check the host's pointer, and that its array is as large as the copy";
    let mistake = p.reporter.mistake(
        FaultKind::OutOfBounds,
        &deed,
        ", and not all of that is the program's",
        cure,
    );
    p.reporter.refuse(mistake, status)
}

/// `gaps` are the addresses that nothing has written, among `total` bytes from `first` on.
fn report_gaps(
    p: &mut Process,
    allocation: &Allocation,
    gaps: &[Range<u64>],
    first: u64,
    total: u64,
) {
    if p.reporter.has_lost_work {
        return;
    }
    let is_read =
        |bytes: &Range<u64>| gaps.iter().any(|gap| gap.start < bytes.end && bytes.start < gap.end);
    if let Some((_, (_, mut finding))) = p.latent.extract_if(|_, (bytes, _)| is_read(bytes)).next()
    {
        finding.calls.push(p.reporter.site.mention("reads the value back"));
        p.reporter.log().add(finding);
        return;
    }
    let (name, offset) = (&allocation.name, gaps[0].start - allocation.start);
    let missing: u64 = gaps.iter().map(|gap| gap.end - gap.start).sum();
    let deed = format!("reads back {} of `{name}`", counted(total, "byte"));
    let why = match missing == total {
        true => ", which nothing has written".to_owned(),
        false => format!(", and nothing has written {missing} of them, from byte {offset} on"),
    };
    // A struct's padding is under 8 bytes, never comes first, and recurs or has fields after it.
    let is_like_padding = gaps.iter().all(|gap| gap.end - gap.start < 8 && gap.start > first)
        && (gaps.len() > 1 || total <= 32 && gaps[0].end < first + total);
    let cure = match is_like_padding {
        true => {
            "if these gaps are a struct's padding, all is well; zero the buffer first to say so"
        }
        false => {
            "check that the grid covers all of it, and that this is the buffer the kernel writes; or zero it first"
        }
    };
    let mistake = p.reporter.mistake(FaultKind::Uninitialised, &deed, &why, cure);
    let mistake = mistake.about(name, offset).and(&allocation.made_by, "allocated here");
    if is_like_padding { p.reporter.warn(mistake) } else { p.reporter.fault(mistake) }
}
