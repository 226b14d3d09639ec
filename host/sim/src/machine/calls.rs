//! Calls and returns.

use std::ops::Range;

use crate::checks::Taint;
use crate::deltas::Dictionary;
use crate::kernel::MAX_LOCAL_BYTES;
use crate::kernel::instruction::{Call, Op, Pc};
use crate::memory::address;
use crate::threads::{At, Frame, Grid, Path, Registers, Stacks, WarpIds};
use crate::views::Viewers;

pub fn stack_is_full(path: &Path) -> bool {
    let Frame { registers, locals, .. } = path.frame;
    path.callers.len() == address::MAX_CALL_DEPTH || 4 * registers + locals > MAX_LOCAL_BYTES
}

/// A path that goes into a function or comes out of one.
pub struct Caller<'a> {
    pub grid: &'a Grid<'a>,
    pub ids: &'a WarpIds,
    pub path: &'a mut Path,
    pub registers: &'a mut Registers,
    pub dictionary: &'a mut Dictionary,
    pub stacks: &'a mut Stacks,
    pub taint: &'a mut Taint,
    pub viewers: &'a mut Viewers,
}

impl Caller<'_> {
    pub fn enter(&mut self, index: usize, start: Pc, call: &Call, is_indirect: bool) {
        let (program, caller) = (self.grid.program, self.path.frame);
        let (routine, site) = (&program.routines[index], self.path.site_of_trap(program));
        let frame = Frame {
            routine: index,
            registers: caller.registers + program.routines[caller.routine].registers,
            rows: caller.rows + self.grid.layout.frames[caller.routine].size,
            locals: caller.area(program, true).end,
            call: self.path.pc,
            site: program.code[site as usize].location.file.is_some().then_some(site),
            stack_bytes: caller.stack_bytes + routine.frame_bytes,
            is_indirect: caller.is_indirect || is_indirect,
        };
        self.registers.enter(
            self.dictionary,
            self.grid.layout,
            self.ids.warp,
            &frame,
            self.path.lanes,
        );
        self.stacks.forget_from(self.path.lanes, frame.locals);
        self.taint.stacks_of(self.path.lanes).for_each(|stack| stack.forget_from(frame.locals));
        self.taint.enter(routine, frame.registers, self.path.lanes);
        self.pass((&caller, &call.arguments), (&frame, &routine.parameters));
        self.path.callers.push(caller);
        (self.path.frame, self.path.pc) = (frame, start);
    }

    #[inline(never)]
    pub fn leave(&mut self) {
        let (program, frame) = (self.grid.program, self.path.frame);
        let Some(caller) = self.path.callers.pop() else { return };
        if let Op::Call(call) = &program.code[frame.call as usize].op {
            self.pass((&frame, &program.routines[frame.routine].results), (&caller, &call.results));
        }
        (self.path.frame, self.path.pc) = (caller, frame.call + 1);
    }

    /// Copies parameters from one frame to another.
    fn pass(&mut self, from: (&Frame, &[Range<usize>]), to: (&Frame, &[Range<usize>])) {
        let at = At::new(self.grid, self.ids, self.path);
        let bases = [from.0, to.0].map(|frame| frame.area(self.grid.program, true).start);
        for (from, to) in from.1.iter().zip(to.1) {
            let (length, from, to) =
                (from.len().min(to.len()), bases[0] + from.start, bases[1] + to.start);
            self.stacks.copy(at.path.lanes, from, to, length);
            self.taint
                .stacks_of(at.path.lanes)
                .for_each(|it| it.copy_within(from..from + length, to));
            self.viewers.tell(at, at.path.lanes, |viewer, event| {
                viewer.passed(event, from..from + length, to)
            });
        }
    }
}
