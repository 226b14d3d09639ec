//! Accesses to local memory: each thread's stack of variables and call parameters.

use crate::alu::Row;
use crate::checks::{Reporter, Suspects, bounds};
use crate::lanes::Lanes;
use crate::memory::Request;
use crate::report::{Action, Memory};
use crate::threads::Stacks;
use crate::views::Viewers;

pub fn transfer(
    reporter: &mut Reporter,
    stacks: &mut Stacks,
    suspects: &mut Suspects,
    viewers: &mut Viewers,
    request: &Request,
    rows: &mut [Row],
) {
    let (at, &Request { ty, count, action, .. }) = (reporter.at, request);
    viewers.tell(at, request.lanes, |viewer, event| viewer.reached_stack(event, request));
    for lane in request.lanes.iter() {
        let Some((area, offset)) = at.path.locate_local(at.grid.program, request.addresses[lane])
        else {
            return bounds::report_wild(reporter, request);
        };
        if !bounds::admit_local(reporter, request, lane, offset, area.len()) {
            continue;
        }
        for element in 0..count {
            let offset = offset as usize + element * ty.bytes();
            let first = area.start + offset;
            viewers.tell(at, Lanes::only(lane), |viewer, event| {
                viewer.local(event, action, element, first)
            });
            let bytes = stacks.bytes(lane, first..first + ty.bytes());
            let old = ty.extend(
                bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(byte.unwrap_or(0))),
            );
            if action == Action::Read {
                rows[element][lane] = old;
                if bytes.iter().all(Option::is_none) {
                    suspects.loaded_unset(at, element, lane, Memory::Local, offset / ty.bytes());
                }
                continue;
            }
            let mut new = rows[element][lane];
            if let Some(update) = request.update {
                new = update.apply([
                    old,
                    new,
                    std::mem::replace(&mut rows[count + element][lane], old),
                    0,
                ]);
            }
            let is_defined = action != Action::Write || !suspects.is_stored(at, element, lane);
            bytes
                .iter_mut()
                .zip(new.to_le_bytes())
                .for_each(|(byte, new)| *byte = is_defined.then_some(new));
        }
    }
}
