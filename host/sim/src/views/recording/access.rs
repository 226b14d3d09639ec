//! One access, as it is written down.

use warplab_ptx::Type;

use crate::checks::ByteSet;
use crate::kernel::instruction::{Collective, Op};
use crate::memory::Region;
use crate::report::{Action, Held, Means, Pattern, Touch};
use crate::views::traffic;
use crate::views::viewer::{Access, Event};

/// Its pattern, the byte from which that counts, and its values.
pub fn describe(
    event: &Event,
    access: &Access,
    array: usize,
    location: usize,
) -> (Pattern, i64, Held) {
    let Access { action, offsets, count, .. } = *access;
    let (bytes, cost) = (access.bytes(), traffic::cost(event, access));
    let origin = offsets[event.lanes.first()];
    let (mut touches, mut slots) = (Vec::with_capacity(32), Vec::with_capacity(32));
    let mut values = Vec::with_capacity(32 * bytes);
    for lane in event.lanes.iter() {
        let offset = offsets[lane];
        let slot = (!access.refused.has(lane)).then(|| {
            let read_too = slots.iter().position(|&it| it == offset);
            if let Some(slot) = read_too.filter(|_| action == Action::Read) {
                return slot;
            }
            // Lanes that write one place each have a value of their own, which memory no longer shows.
            match action {
                Action::Read => {
                    values.extend(held(access.region, access.unset_bytes, offset as usize, bytes))
                }
                _ => values.extend(in_rows(access, 0, lane).map(Some)),
            }
            if action == Action::Atomic {
                let is_first = read_too.is_none();
                let was_set = !(is_first && access.unset.has(lane));
                values.extend(in_rows(access, count, lane).map(|byte| was_set.then_some(byte)));
            }
            slots.push(offset);
            slots.len() - 1
        });
        touches.push(Touch {
            lane: access.issuer.unwrap_or(lane),
            offset: offset.wrapping_sub(origin),
            slot,
            conflicts: cost.is_some_and(|cost| cost.conflicts.has(lane)),
        });
    }
    let means = means(event, access);
    let (warp, cost) = (event.at.ids.warp_in_block, cost.map(|cost| (cost.paid, cost.fewest)));
    (Pattern { warp, location, array, action, means, bytes, touches, cost }, origin, values.into())
}

pub fn means(event: &Event, access: &Access) -> Means {
    match event.instruction.op {
        Op::Mbarrier(_) => Means::Mbarrier,
        // A tile load also completes on one, and moves nothing else that is 8 bytes wide.
        Op::Async(_) if access.ty == Type::B64 => Means::Mbarrier,
        Op::Async(_) => Means::Copy,
        Op::Collective(Collective::Wgmma(_)) => Means::TensorCores,
        _ => Means::Thread,
    }
}

pub fn held(
    region: &Region,
    unset: &ByteSet,
    offset: usize,
    length: usize,
) -> impl Iterator<Item = Option<u8>> {
    (offset..offset + length).map(|at| (!unset.any_of(at, 1)).then(|| region.bytes[at]))
}

/// A lane's bytes, from this row on.
fn in_rows(access: &Access, first: usize, lane: usize) -> impl Iterator<Item = u8> {
    let rows = access.rows[first..][..access.count].iter();
    rows.flat_map(move |row| row[lane].to_le_bytes().into_iter().take(access.ty.bytes()))
}
