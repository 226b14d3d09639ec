//! An access has to lie inside the array that its address was made from, and be aligned to its size.

use super::reporter::{Reporter, Wording};
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, Request, address};
use crate::report::{Action, FaultKind, Memory, Target};
use crate::threads::Alive;

/// Compilers merge a function's local arrays into one, which has no name.
pub const LOCAL_ARRAY: &str = "local variables";

/// Reports the lanes that may not make their access, and returns the others.
#[inline]
pub fn admit(
    reporter: &mut Reporter,
    region: &Region,
    offsets: &Offsets,
    request: &Request,
    alive: &Alive,
) -> Lanes {
    let owner = || address::rank_in(request.addresses[request.lanes.first()]);
    let forbidden = match region.memory {
        Memory::Constant if request.action != Action::Read => {
            Some((", which is read-only", "copy it into a variable first"))
        }
        Memory::Shared if owner().is_some_and(|rank| !alive.any_in_block(rank)) => Some((
            " in a block of its cluster that has exited",
            "end the kernel with a cluster barrier",
        )),
        _ => None,
    };
    if let Some((why, cure)) = forbidden {
        let explain = |_| (why.to_owned(), cure);
        reporter.report_access(FaultKind::OutOfBounds, region, offsets, request, explain);
        return Lanes::NONE;
    }

    let size = request.bytes() as i64;
    let (last, start) = (region.bytes.len() as i64 - size, i64::from(region.start));
    // The sign bit for an offset out of bounds, and a low bit for one that is misaligned. So all
    // 32 lanes are tested with no branch.
    let flaws = |offset: i64| (offset | (last - offset)) & i64::MIN | (offset + start) & (size - 1);
    if offsets.iter().fold(0, |all, &offset| all | flaws(offset)) == 0 {
        return request.lanes;
    }
    let flawed = request.lanes.matching(|lane| flaws(offsets[lane]) != 0);
    // One that starts inside and is both gets what a GPU would say.
    let starts_inside = |offset| (0..last + size).contains(&offset);
    let misaligned =
        flawed.matching(|lane| starts_inside(offsets[lane]) && flaws(offsets[lane]) << 1 != 0);
    if misaligned.any() {
        report_misaligned(reporter, region, offsets, &request.of(misaligned), size);
    }
    if flawed != misaligned {
        report_outside(reporter, region, offsets, &request.of(flawed - misaligned));
    }
    request.lanes - flawed
}

fn report_outside(reporter: &mut Reporter, region: &Region, offsets: &Offsets, request: &Request) {
    reporter.report_access(FaultKind::OutOfBounds, region, offsets, request, |_| {
        let elements = region.bytes.len() / region.element_bytes(request.ty);
        let shape = match region.buffer.as_ref().map(|buffer| &buffer.shape[..]) {
            Some([rows, cols]) => format!(" ({rows} × {cols})"),
            _ => String::new(),
        };
        let cure = match region.memory {
            Memory::Shared => "make the array as large as the block needs, or correct the index",
            _ => "guard the access against each side of the array, and check that the index is row * width + column",
        };
        let plural = if elements == 1 { "" } else { "s" };
        (format!(", but `{}` has {elements} element{plural}{shape}", region.name), cure)
    });
}

pub fn report_misaligned(
    reporter: &mut Reporter,
    region: &Region,
    offsets: &Offsets,
    request: &Request,
    alignment: i64,
) {
    reporter.report_access(FaultKind::Misaligned, region, offsets, request, |offset| {
        let past = (offset + i64::from(region.start)).rem_euclid(alignment);
        let cure = "use wide accesses only where the array's start and each row's length are multiples of their size";
        (format!(", whose address must be a multiple of {alignment} and is {past} bytes past one"), cure)
    });
}

/// For addresses that lead nowhere.
pub fn report_wild(reporter: &mut Reporter, request: &Request) {
    let (site, lane) = (reporter.at.site(), request.lanes.first());
    reporter.report_at(site, FaultKind::OutOfBounds, request.lanes, request.issuer(lane), || Wording {
        what: format!("{} address {:#x}", request.action.verb(), request.addresses[lane]),
        why: ", which is in no array".to_owned(),
        target: None,
        cure: "check that the arguments are in the kernel's order, and that no index has wrapped around",
    });
}

/// Says whether one lane may make its access, at this offset among `available` bytes of its stack.
#[inline]
pub fn admit_local(
    reporter: &mut Reporter,
    request: &Request,
    lane: usize,
    offset: i64,
    available: usize,
) -> bool {
    let size = request.bytes() as i64;
    let is_inside = offset >= 0 && offset + size <= available as i64;
    if is_inside && offset % size == 0 {
        return true;
    }
    let (kind, why, cure) = if is_inside {
        let cure = "give the local array the alignment of the access";
        (FaultKind::Misaligned, format!(", which is not a multiple of {size}"), cure)
    } else {
        let cure = "check the index against the length of the local array";
        (FaultKind::OutOfBounds, format!(", which take {available} bytes"), cure)
    };
    let what =
        format!("{} {size} bytes at offset {offset} of its {LOCAL_ARRAY}", request.action.verb());
    let index = offset.div_euclid(request.ty.bytes() as i64);
    let target = Some(Target { memory: Memory::Local, array: LOCAL_ARRAY.to_owned(), index });
    reporter.report(kind, Lanes::only(lane), || Wording { what, why, target, cure });
    false
}
