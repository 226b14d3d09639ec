//! Calls and returns, and the functions that the driver provides.

use std::ops::Range;

use super::core::{Core, Next};
use super::memory::{Region, little_endian, locate};
use super::warp::Frame;
use super::{Step, Stop, printf};
use crate::error::Error;
use crate::lanes::Lanes;
use crate::ptx::decode::MAX_LOCAL_BYTES;
use crate::ptx::instruction::{Call, Instruction, Op};
use crate::{Memory, address};

/// What CUDA gives `malloc` unless told otherwise.
const HEAP_BYTES: usize = 8 << 20;
/// Printing past this is dropped, as it is when a GPU's buffer fills.
const MAX_PRINTED_BYTES: usize = 64 << 20;

impl Core<'_, '_> {
    pub(super) fn call(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        call: &Call,
    ) -> Step<Next> {
        let index = self.keep_first_group(instruction, lanes).wrapping_sub(address::of_function(0))
            as usize;
        let (program, lanes) = (self.run.program, self.path.lanes);
        let Some(routine) = program.routines.get(index).filter(|routine| !routine.name.is_empty())
        else {
            return Err(self.report_trap(lanes.first(), "called an address that is no function's"));
        };
        let Some(start) = routine.start else {
            for lane in lanes.iter() {
                self.call_driver(&routine.name, instruction, call, lane)?;
            }
            return Ok(Next::Following);
        };
        let Frame { registers, locals, .. } = self.path.frame;
        if self.path.callers.len() == address::MAX_CALL_DEPTH
            || 4 * registers + locals > MAX_LOCAL_BYTES
        {
            return Err(self.report_trap(lanes.first(), "overflowed its stack"));
        }
        self.check_budget(self.path.pc)?;

        let (caller, site) = (self.path.frame, self.site_of_trap());
        let frame = Frame {
            routine: index,
            registers: caller.registers + program.routines[caller.routine].registers,
            locals: self.area(&caller, true).end,
            call: self.path.pc,
            site: program.code[site as usize].location.file.is_some().then_some(site),
        };
        self.warp.reserve_registers(frame.registers + routine.registers);
        lanes.iter().for_each(|lane| self.warp.locals[lane].truncate(frame.locals));
        self.pass(instruction, (&caller, &call.arguments), (&frame, &routine.parameters));
        self.path.callers.push(caller);
        (self.path.frame, self.path.pc) = (frame, start);
        Ok(Next::Reconsider)
    }

    pub fn return_to_caller(&mut self, lanes: Lanes) -> Next {
        let Some(&caller) = self.path.callers.last() else { return self.exit(lanes) };
        self.keep_only(lanes);
        let (program, frame) = (self.run.program, self.path.frame);
        let instruction = &program.code[frame.call as usize];
        if let Op::Call(call) = &instruction.op {
            self.pass(
                instruction,
                (&frame, &program.routines[frame.routine].results),
                (&caller, &call.results),
            );
        }
        self.path.callers.pop();
        (self.path.frame, self.path.pc) = (caller, frame.call + 1);
        Next::Reconsider
    }

    /// Copies parameters from one frame to another.
    fn pass(
        &mut self,
        instruction: &Instruction,
        from: (&Frame, &[Range<usize>]),
        to: (&Frame, &[Range<usize>]),
    ) {
        let bases = [from.0, to.0].map(|frame| self.area(frame, true).start);
        for (from, to) in from.1.iter().zip(to.1) {
            let (length, from, to) =
                (from.len().min(to.len()), bases[0] + from.start, bases[1] + to.start);
            for lane in self.path.lanes.iter() {
                self.stack(lane, 0..from.max(to) + length).copy_within(from..from + length, to);
            }
            self.notify(
                |observer, event| observer.passed(event, from..from + length, to),
                instruction,
                self.path.lanes,
            );
        }
    }

    fn call_driver(
        &mut self,
        name: &str,
        instruction: &Instruction,
        call: &Call,
        lane: usize,
    ) -> Step {
        let base = self.area(&self.path.frame, true).start;
        let mut arguments = [0; 3];
        for (argument, place) in arguments.iter_mut().zip(&call.arguments) {
            let bytes = self.stack(lane, base + place.start..base + place.end);
            *argument = little_endian(
                &bytes.iter().take(8).map(|byte| byte.unwrap_or(0)).collect::<Vec<_>>(),
            );
        }
        let result = match name {
            "vprintf" => {
                let text =
                    printf::format(arguments[0], arguments[1], |address| self.peek(lane, address));
                let Some(text) = text else {
                    return Err(self.report_trap(lane, "gave printf an address outside its memory"));
                };
                if self.run.state.printed.len() < MAX_PRINTED_BYTES {
                    self.run.state.printed.push_str(&text);
                }
                0
            }
            "malloc" => self.allocate(arguments[0] as usize),
            "free" => self.free(arguments[0], lane).map(|()| 0)?,
            "__assertfail" => {
                let claim = printf::string(arguments[0], &|address| self.peek(lane, address))
                    .unwrap_or_default();
                return Err(self.report_trap(
                    lane,
                    &format!("failed the assertion `{}`", String::from_utf8_lossy(&claim)),
                ));
            }
            _ => {
                let cause = format!(
                    "{}: the simulator does not provide the function `{name}`",
                    instruction.location
                );
                return Err(Stop::Error(Error::Unsupported(cause)));
            }
        };
        if let Some(place) = call.results.first() {
            let bytes = self.stack(lane, base + place.start..base + place.end);
            bytes
                .iter_mut()
                .zip(u64::to_le_bytes(result))
                .for_each(|(byte, new)| *byte = Some(new));
        }
        Ok(())
    }

    /// A byte as the driver reads it, without the checks.
    fn peek(&self, lane: usize, address: u64) -> Option<u8> {
        use super::access::Place;
        match self.resolve(address).0 {
            Place::Region(region, start) => self.run.state.regions[region]
                .bytes
                .get(address.wrapping_sub(start) as usize)
                .copied(),
            Place::Local => {
                let (mut area, offset) = self.locate_local(address)?;
                Some(
                    self.warp.locals[lane]
                        .get(area.nth(offset as usize)?)
                        .copied()
                        .flatten()
                        .unwrap_or(0),
                )
            }
            Place::Nowhere => None,
        }
    }

    /// Each allocation is a region, so it has bounds of its own. Null when the heap is full.
    fn allocate(&mut self, bytes: usize) -> u64 {
        let state = &mut *self.run.state;
        if bytes == 0 || bytes > HEAP_BYTES - state.heap_bytes {
            return 0;
        }
        state.heap_bytes += bytes;
        let mut region = Region::uninitialised("allocation", Memory::Global, bytes);
        region.is_allocation = true;
        // A freed address rests for a while, so that a late use of it is caught.
        let reused = if state.freed.len() > 1024 { state.freed.pop_front() } else { None };
        match reused {
            Some(index) => state.regions[index] = region,
            None => state.regions.push(region),
        }
        address::of_region(reused.unwrap_or(state.regions.len() - 1))
    }

    fn free(&mut self, pointer: u64, lane: usize) -> Step {
        let state = &mut *self.run.state;
        match locate(&state.regions, pointer) {
            Some((index, 0)) if state.regions[index].is_allocation => {
                state.heap_bytes -= state.regions[index].bytes.len();
                state.regions[index] =
                    Region::holding("freed allocation", Memory::Global, Vec::new());
                state.freed.push_back(index);
                Ok(())
            }
            _ if pointer == 0 => Ok(()),
            _ => Err(self.report_trap(lane, "freed an address that is no live allocation")),
        }
    }
}
