//! A warp's turn: which of its paths runs, for how long, and how paths part and end.

use super::core::{Core, Next};
use super::warp::{Path, Wait};
use super::{Step, Stop};
use crate::lanes::Lanes;
use crate::ptx::instruction::Pc;
use crate::{FaultKind, Party};

/// A turn ends at the first loop to go round after this many instructions.
const TURN: u64 = 4096;
/// Past the budget the run goes on for this long, to tell an endless loop from those inside it.
const GRACE: u64 = 200_000;

pub struct Loop {
    /// The depth of calls and the rank of the loop's start, both lower for an outer loop.
    nesting: (usize, u32),
    party: Party,
}

impl Core<'_, '_> {
    pub fn turn(&mut self) -> Step {
        for path in &mut self.warp.paths {
            if path.wait == Wait::Yielded {
                path.wait = Wait::Ready;
            }
        }
        let ends_at = self.run.executed + TURN;
        while self.take_next_path() {
            let out_of_time = self.run_path(ends_at)?;
            if out_of_time {
                self.warp.long_turns += 1;
                // The loop may be waiting for another lane in a way that was not recognised.
                if self.warp.long_turns.is_multiple_of(256) {
                    self.path.wait = Wait::Yielded;
                }
            }
            self.warp.park(std::mem::take(&mut self.path));
            if out_of_time {
                break;
            }
        }
        Ok(())
    }

    /// Wakes what can be woken, and takes out the ready path that is furthest behind.
    fn take_next_path(&mut self) -> bool {
        while let Some(index) = self.warp.paths.iter().position(|path| self.can_wake(path)) {
            self.path = self.warp.paths.remove(index);
            if let Wait::Barrier { number, .. } = std::mem::take(&mut self.path.wait) {
                self.leave_barrier(number);
            }
            self.warp.park(std::mem::take(&mut self.path));
        }
        let program = self.run.program;
        let ready = self.warp.paths.iter().enumerate().filter(|(_, path)| path.wait == Wait::Ready);
        let Some((index, _)) =
            ready.min_by(|(_, a), (_, b)| a.ranks(program).cmp(b.ranks(program)))
        else {
            return false;
        };
        self.path = self.warp.paths.remove(index);
        true
    }

    fn can_wake(&self, path: &Path) -> bool {
        match path.wait {
            Wait::Barrier { number, generation } => {
                self.block().barriers[number].generation > generation
            }
            Wait::Event(events) => self.cluster.events > events,
            _ => false,
        }
    }

    /// Runs the path until another may be further behind. Returns whether the turn's time is up.
    fn run_path(&mut self, ends_at: u64) -> Step<bool> {
        let code = &self.run.program.code;
        loop {
            let instruction = &code[self.path.pc as usize];
            self.run.executed += 1;
            match self.execute(instruction)? {
                Next::Following => self.path.pc += 1,
                Next::Jump(target) => {
                    let goes_round = code[target as usize].rank <= instruction.rank;
                    if goes_round {
                        self.check_budget(target)?;
                    }
                    self.path.pc = target;
                    let out_of_time = goes_round && self.run.executed > ends_at;
                    if out_of_time || !self.warp.paths.is_empty() {
                        return Ok(out_of_time);
                    }
                }
                Next::Reconsider => return Ok(false),
            }
            if !self.warp.paths.is_empty() && code[self.path.pc as usize].joins {
                return Ok(false);
            }
        }
    }

    /// Sends all but these lanes on to the next instruction, as a path of their own.
    pub fn keep_only(&mut self, lanes: Lanes) {
        if lanes != self.path.lanes {
            self.warp.park(Path {
                lanes: self.path.lanes - lanes,
                pc: self.path.pc + 1,
                ..self.path.clone()
            });
            self.path.lanes = lanes;
        }
    }

    pub fn wait(&mut self, lanes: Lanes, wait: Wait) -> Next {
        self.keep_only(lanes);
        self.path.wait = wait;
        Next::Reconsider
    }

    /// Called after a load that may be part of a spin-wait, with a hash of what it saw.
    pub fn poll(&mut self, seen: u64, on_global_memory: bool) -> Next {
        let pc = self.path.pc;
        match self.warp.polls.iter_mut().find(|(at, _)| *at == pc) {
            Some((_, last)) if *last == seen => {
                self.run.spun |= on_global_memory;
                (self.path.pc, self.path.wait) = (pc + 1, Wait::Yielded);
                return Next::Reconsider;
            }
            Some((_, last)) => *last = seen,
            None => self.warp.polls.push((pc, seen)),
        }
        Next::Following
    }

    pub fn exit(&mut self, lanes: Lanes) -> Next {
        self.check_stores_finished(lanes);
        self.cluster.alive[self.warp.index] -= lanes;
        self.run.signalled = true;
        // Nobody waits for a thread that has exited.
        for path in self.warp.paths.iter_mut().filter(|path| path.wait == Wait::Lanes) {
            path.wait = Wait::Ready;
        }
        self.review_barriers();
        if !self.is_running(self.warp.rank) {
            self.run.finished_blocks += 1;
            self.run.last_finish = self.run.executed;
            let position = self.block().position;
            self.run.state.observers.each(|observer| observer.block_finished(position));
        }
        self.keep_only(lanes);
        self.path.lanes = Lanes::NONE;
        Next::Reconsider
    }

    /// Called whenever a loop goes round or a function is called, since nothing else can go on for ever.
    pub fn check_budget(&mut self, target: Pc) -> Step {
        let budget = self.run.state.options.budget;
        let Some(over) = (self.run.executed - self.run.last_finish).checked_sub(budget) else {
            return Ok(());
        };
        let nesting = (self.path.callers.len(), self.run.program.code[target as usize].rank);
        let endless = match self.run.endless.take() {
            Some(outer) if outer.nesting <= nesting => outer,
            _ => {
                Loop { nesting, party: self.party(self.path.lanes.first(), "is still going round") }
            }
        };
        if over < GRACE.min(budget / 8) {
            self.run.endless = Some(endless);
            return Ok(());
        }
        let message = format!(
            "{} is still in this loop after the budget of {budget} warp instructions for a block",
            endless.party.thread
        );
        // The column is that of some part of the test, and the loop is the whole line.
        let mut party = endless.party;
        party.location.column = 0;
        let cure = "check that each pass moves towards the loop's end; if the work is just long, raise --budget";
        self.run.state.findings.add(super::reports::fault(
            FaultKind::Timeout,
            message,
            vec![party],
            cure,
        ));
        Err(Stop::Fault)
    }
}
