//! The check that an output has been written whole.

use crate::machine::Region;
use crate::{Fault, FaultKind, Party, Target};

pub fn unwritten(region: &Region) -> Option<Fault> {
    let buffer = region.buffer.as_ref().filter(|buffer| buffer.must_be_written)?;
    let size = buffer.element.bytes();
    let total = region.bytes.len() / size;
    let mut missed = (0..total).filter(|index| region.has_unset(index * size, size));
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
    let writer = buffer.first_write.clone().map(|write| Party {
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
