//! Carries undefined bits into memory and out again.

use crate::checks::bounds::LOCAL_ARRAY;
use crate::checks::reporter::{Reporter, Wording};
use crate::checks::shadow::Shadow;
use crate::checks::undefined::mark::{Marks, Origin};
use crate::checks::uninitialised;
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, Request};
use crate::report::{FaultKind, Memory, Target};

/// For lanes that read from an array where some bytes are not defined.
pub fn load(
    reporter: &mut Reporter,
    (region, shadow): (&Region, &Shadow),
    offsets: &Offsets,
    request: &Request,
    marks: &mut Marks,
) {
    let (site, ty) = (reporter.at.site(), request.ty);
    let mut fresh = Lanes::NONE;
    for lane in request.lanes.iter() {
        for (element, mark) in marks.iter_mut().enumerate().take(request.count) {
            let first = offsets[lane] as usize + element * ty.bytes();
            let is_unset = |offset| shadow.unset.any_of(offset, 1);
            let add = |bits, source| mark.add(lane, ty.extend(bits), source);
            if shadow.stored.load(
                (0, first..first + ty.bytes()),
                is_unset,
                Origin::Load { site },
                add,
            ) {
                fresh |= Lanes::only(lane);
            }
        }
    }
    if fresh.any() {
        reporter.provisionally(FaultKind::Uninitialised, |reporter| {
            uninitialised::report_read(reporter, region, offsets, &request.of(fresh))
        });
    }
}

/// For a lane that has read the `index`-th element of its stack frame, and never wrote it.
pub fn note_unwritten_local(reporter: &mut Reporter, lane: usize, index: usize) {
    reporter.provisionally(FaultKind::Uninitialised, |reporter| {
        reporter.report(FaultKind::Uninitialised, Lanes::only(lane), || {
            let (memory, array) = (Memory::Local, LOCAL_ARRAY.to_owned());
            Wording {
                target: Some(Target { memory, array, index: index as i64 }),
                ..Wording::plain(
                    "reads local memory that it never wrote",
                    "give the local array a value before reading it",
                )
            }
        })
    });
}

/// For lanes that have stored marked values in shared memory or in an allocation.
pub fn store(shadow: &mut Shadow, offsets: &Offsets, request: &Request, marks: &Marks) {
    let (Shadow { stored, unset, .. }, width) = (shadow, request.ty.bytes());
    for (element, mark) in marks.iter().enumerate() {
        for lane in (mark.lanes() & request.lanes).iter() {
            let first = offsets[lane] as usize + element * width;
            stored.store(first..first + width, (mark, lane), |at| _ = unset.insert(at..at + 1));
        }
    }
}
