//! Runs a path by its [short cuts](super::shortcuts) for as long as they serve.

use std::ops::Range;

use super::parts::Core;
use super::shortcuts::{Sprint, simple};
use super::warp::Warp;
use crate::kernel::instruction::Pc;
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::Lanes;
use crate::threads::{Rows, Wait};

/// Says whether the path has stopped, or another may be further behind. Otherwise it has come to an
/// instruction that no short cut runs, such as a loop's last once the turn is over.
#[inline(never)]
pub fn run(core: &mut Core, turn_ends_at: u64) -> bool {
    let (mut sprint, caches) = core.sprint();
    let (code, mut start) = (&sprint.grid.layout.code, sprint.warp.paths.running.pc as usize);
    let (is_over, end) = 'stretches: loop {
        for (placed, cache) in code[start..].iter().zip(&mut caches[start..]) {
            let pc = || placed.pc as usize;
            if placed.is_doubtful && sprint.has_to_be_screened(placed) {
                break 'stretches (false, pc());
            }
            let has_run = match placed.shortcut {
                Shortcut::Arithmetic if sprint.is_alone() || !placed.homes[4].is_kept() => {
                    let Rows { ref mut file, frame, .. } = sprint.rows;
                    placed.entry().run(file, &placed.homes, frame, placed.homes[4].at(frame))
                }
                Shortcut::Branch { target, goes_round } => {
                    let lanes = sprint.lanes_of(placed);
                    if goes_round && lanes.any() {
                        let executed = sprint.watchdog.executed + (pc() + 1 - start) as u64;
                        if executed > turn_ends_at || sprint.watchdog.is_due(executed) {
                            break 'stretches (false, pc());
                        }
                    }
                    if placed.guard.is_some() {
                        sprint.warp.paths.running.last_choice = placed.pc;
                        sprint.count_idle_lanes(placed, lanes);
                    }
                    if lanes.any() {
                        sprint.count(start..pc() + 1);
                        start = match lanes == sprint.lanes {
                            true => target as usize,
                            false => sprint.part(placed, lanes, target),
                        };
                        if !sprint.is_alone() && !sprint.goes_on_at(start) {
                            break 'stretches (true, start);
                        }
                        continue 'stretches;
                    }
                    true
                }
                _ => (cache.run)(&mut sprint, placed, cache),
            };
            if !has_run {
                let resumes_at = match placed.shortcut {
                    Shortcut::Barrier if simple::arrive(&mut sprint, placed) => pc(),
                    Shortcut::Atomic if sprint.warp.paths.running.wait == Wait::Yielded => pc() + 1,
                    _ => break 'stretches (false, pc()),
                };
                sprint.count(start..pc() + 1);
                sprint.warp.paths.running.pc = resumes_at as Pc;
                return true;
            } else if placed.precedes_join && !sprint.is_alone() {
                sprint.count(start..pc() + 1);
                start = pc() + 1;
                if !sprint.goes_on_at(start) {
                    break 'stretches (true, start);
                }
                continue 'stretches;
            }
        }
        unreachable!("a function ends with an instruction that has no short cut");
    };
    sprint.count(start..end);
    sprint.warp.paths.running.pc = end as Pc;
    is_over
}

impl Sprint<'_> {
    /// Whether the warp has no other path.
    #[inline(always)]
    fn is_alone(&self) -> bool {
        self.writable == Lanes::ALL
    }

    #[inline(always)]
    fn count(&mut self, stretch: Range<usize>) {
        self.watchdog.executed += (stretch.end - stretch.start) as u64;
        if let Some(meter) = &mut self.viewers.meter {
            meter.ran(&self.warp.paths.running, stretch.start as Pc..stretch.end as Pc);
        }
    }

    #[inline(never)]
    fn has_to_be_screened(&self, placed: &Placed) -> bool {
        let Warp { paths, taint, in_flight, .. } = &*self.warp;
        let instruction = &self.grid.program.code[placed.pc as usize];
        in_flight.any() && self.grid.layout.may_meet_product[placed.pc as usize]
            || instruction.may_be_undefined
                && taint.meets(paths.running.frame.registers, instruction)
    }

    /// At a branch that only these lanes take. Goes on with those that are then behind, and says where.
    #[inline(never)]
    fn part(&mut self, placed: &Placed, takers: Lanes, target: Pc) -> usize {
        self.go_to(placed);
        let (paths, next) = (&mut self.warp.paths, placed.pc + 1);
        let rank = |pc: Pc| self.grid.program.code[pc as usize].rank;
        let goes_ahead = rank(next) < rank(target);
        match goes_ahead {
            true => paths.send_ahead(takers, target),
            false => paths.keep_only(takers),
        }
        (self.lanes, self.writable) = (paths.running.lanes, paths.running.lanes);
        (if goes_ahead { next } else { target }) as usize
    }

    /// Meets any path that is there, and says whether it is still the one that is furthest behind.
    #[inline(never)]
    fn goes_on_at(&mut self, pc: usize) -> bool {
        let Warp { ids, paths, .. } = &mut *self.warp;
        paths.running.pc = pc as Pc;
        paths.rejoin();
        self.lanes = paths.running.lanes;
        self.writable = if paths.parked.is_empty() { Lanes::ALL } else { self.lanes };
        paths.stays_first(self.grid.program, |it| self.barriers.ends(it, ids.rank, self.events))
    }
}
