//! Local memory: each thread's stack of variables and call parameters.

use std::ops::Range;

use super::access::Request;
use super::core::Core;
use super::reports::verb;
use super::suspects::Cause;
use super::warp::Frame;
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::{Action, FaultKind, Memory, Target, address};

/// Compilers merge a function's local arrays into one, which has no name.
pub const LOCAL_ARRAY: &str = "local variables";

impl Core<'_, '_> {
    /// Where one of a frame's two areas lies in the stack.
    pub fn area(&self, frame: &Frame, parameters: bool) -> Range<usize> {
        let [variables, passed] = self.run.program.routines[frame.routine].areas;
        let middle = frame.locals + variables;
        if parameters { middle..middle + passed } else { frame.locals..middle }
    }

    /// The area that a local address was made from, and the offset in it.
    pub fn locate_local(&self, address: u64) -> Option<(Range<usize>, i64)> {
        let area = (address as u32 >> address::LOCAL_AREA_BITS) as usize;
        let (depth, parameters) = (area / 2, area % 2 == 1);
        let frame = self.path.callers.iter().chain([&self.path.frame]).nth(depth)?;
        Some((
            self.area(frame, parameters),
            address.wrapping_sub(address::of_local_area(depth, parameters)) as i64,
        ))
    }

    /// Some bytes of a thread's stack, which grows only as far as it is used.
    pub fn stack(&mut self, lane: usize, bytes: Range<usize>) -> &mut [Option<u8>] {
        let stack = &mut self.warp.locals[lane];
        if stack.len() < bytes.end {
            stack.resize(bytes.end, None);
        }
        &mut stack[bytes]
    }

    pub fn transfer_local(&mut self, request: &Request, rows: &mut [Row]) {
        let Request { instruction, ty, count, action, .. } = *request;
        let (size, width) = (request.bytes() as i64, ty.bytes());
        for lane in request.lanes.iter() {
            let Some((area, offset)) = self.locate_local(request.addresses[lane]) else {
                return self.report_wild(request);
            };
            if offset < 0 || offset + size > area.len() as i64 || offset % size != 0 {
                self.report_local(request, lane, offset, area.len());
                continue;
            }
            for element in 0..count {
                let offset = offset as usize + element * width;
                let place = area.start + offset..area.start + offset + width;
                self.notify(
                    |observer, event| observer.local(event, action, element, place.start),
                    instruction,
                    Lanes::only(lane),
                );
                let undefined =
                    action == Action::Write && self.suspicion(instruction, 1 + element).has(lane);
                let bytes = self.stack(lane, place);
                let old = ty.extend(
                    bytes
                        .iter()
                        .rev()
                        .fold(0, |value, byte| value << 8 | u64::from(byte.unwrap_or(0))),
                );
                let new = match request.update {
                    Some(update) => update.apply([
                        old,
                        rows[element][lane],
                        std::mem::replace(&mut rows[count + element][lane], old),
                        0,
                    ]),
                    None => rows[element][lane],
                };
                if action != Action::Read {
                    bytes
                        .iter_mut()
                        .zip(new.to_le_bytes())
                        .for_each(|(byte, new)| *byte = (!undefined).then_some(new));
                    continue;
                }
                rows[element][lane] = old;
                if let (true, Some(&register)) =
                    (bytes.iter().all(Option::is_none), instruction.outputs.get(element))
                {
                    let cause = Cause::Unset {
                        site: self.site(),
                        index: (offset / width) as u32,
                        memory: Memory::Local,
                    };
                    self.suspect(
                        self.path.frame.registers + register as usize,
                        Lanes::only(lane),
                        cause,
                    );
                }
            }
        }
    }

    fn report_local(&mut self, request: &Request, lane: usize, offset: i64, available: usize) {
        let size = request.bytes();
        let what = format!(
            "{} {size} bytes at offset {offset} of its local variables",
            verb(request.action)
        );
        let (kind, why, cure) = if offset < 0 || offset as usize + size > available {
            (
                FaultKind::OutOfBounds,
                format!("which take {available} bytes"),
                "check the index against the length of the local array",
            )
        } else {
            (
                FaultKind::Misaligned,
                format!("which is not a multiple of {size}"),
                "give the local array the alignment of the access",
            )
        };
        let index = offset.div_euclid(request.ty.bytes() as i64);
        let target = Target { memory: Memory::Local, array: LOCAL_ARRAY.to_owned(), index };
        self.report(kind, Lanes::only(lane), lane, |_| {
            (what, format!(", {why}"), Some(target), cure)
        });
    }
}
