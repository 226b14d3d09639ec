//! Reading what nothing has written, and leaving an output unwritten.

use std::ops::Range;

use super::reporter::Reporter;
use super::shadow::Shadow;
use crate::memory::{Offsets, Region, Request};
use crate::report::{Action, Fault, FaultKind, Memory, Party, Target};
use crate::threads::At;

/// For bytes that nothing has written. Whether that matters is for [`taint`](super::taint) to say.
pub fn report_read(reporter: &mut Reporter, region: &Region, offsets: &Offsets, request: &Request) {
    reporter.report_access(FaultKind::Uninitialised, region, offsets, request, |_| {
        let cure = match (region.memory, request.action) {
            (_, Action::Atomic) => "set it to zero before adding into it",
            (Memory::Shared, _) => "have every thread fill its share, with zero past the edge, and none return before that",
            _ => "write it first, or start from a zeroed buffer",
        };
        (", which nothing has written".to_owned(), cure)
    });
}

/// Remembers the first write to a buffer, for [`unwritten`] to point at.
#[inline]
pub fn note_write(
    at: At,
    region: &Region,
    shadow: &mut Shadow,
    offsets: &Offsets,
    request: &Request,
) {
    if region.buffer.is_some() && shadow.first_write.is_none() {
        let lane = request.lanes.first();
        let what = format!("writes {} here", region.element_at(offsets[lane], request.ty));
        shadow.first_write =
            Some((at.ids.cluster, at.party(request.issuer(lane), at.site(), &what)));
    }
}

/// A fault if a buffer has gaps among these bytes.
pub fn unwritten(region: &Region, shadow: &Shadow, bytes: Range<usize>) -> Option<Fault> {
    let buffer = region.buffer.as_ref().filter(|_| shadow.unset.any_in(bytes.clone()))?;
    let size = buffer.element.bytes();
    let total = bytes.len() / size;
    let elements = bytes.start / size..bytes.end / size;
    let mut missed = elements.filter(|index| shadow.unset.any_of(index * size, size));
    let first = missed.next()?;
    let (count, last) = missed.fold((1, first), |(count, _), index| (count + 1, index));

    let name = &region.name;
    let element = |index: usize| match buffer.shape[..] {
        [_, cols] => format!("{name}[{index}] (row {}, column {})", index / cols, index % cols),
        _ => format!("{name}[{index}]"),
    };
    let which = match count {
        1 => element(first),
        2 => format!("{} and {}", element(first), element(last)),
        _ => format!("the first is {} and the last {}", element(first), element(last)),
    };
    let writer = shadow.first_write.clone().map(|(_, write)| Party {
        label: format!("{}, but no thread writes {name}[{first}]", write.label),
        ..write
    });
    Some(Fault {
        location: writer.as_ref().map(|writer| writer.location.clone()),
        parties: writer.into_iter().collect(),
        count,
        target: Some(Target { memory: region.memory, array: name.clone(), index: first as i64 }),
        cure: Some(
            "round the grid up, and check that each of its axes covers the side that the kernel reads it as",
        ),
        ..Fault::new(
            FaultKind::Unwritten,
            format!("no thread wrote {count} of the {total} elements of `{name}`: {which}"),
        )
    })
}
