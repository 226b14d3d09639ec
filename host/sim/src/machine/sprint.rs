//! Runs a path by its [short cuts](super::shortcuts) for as long as they serve.

use std::ops::Range;

use super::parts::Core;
use super::shortcuts::{Sprint, simple};
use super::warp::Warp;
use crate::kernel::instruction::Pc;
use crate::kernel::layout::Shortcut;
use crate::lanes::Lanes;
use crate::threads::Rows;

/// Says whether the path has stopped, or another may be further behind. Otherwise it has come to an
/// instruction that no short cut runs, such as a loop's last once the turn is over.
#[inline(never)]
pub fn run(core: &mut Core, turn_ends_at: u64) -> bool {
    let (mut sprint, caches) = core.sprint();
    let (code, mut start) = (&sprint.grid.layout.code, sprint.warp.paths.running.pc as usize);
    let (is_over, end) = 'stretches: loop {
        for (placed, cache) in code[start..].iter().zip(&mut caches[start..]) {
            let pc = || placed.pc as usize;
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
                        if lanes != sprint.lanes {
                            sprint.go_to(placed);
                            sprint.warp.paths.keep_only(lanes);
                            (sprint.lanes, sprint.writable) = (lanes, lanes);
                        }
                        start = target as usize;
                        if !sprint.is_alone() && !sprint.stays_first(start) {
                            break 'stretches (true, start);
                        }
                        continue 'stretches;
                    }
                    true
                }
                _ => (cache.run)(&mut sprint, placed, cache),
            };
            if !has_run {
                if placed.shortcut == Shortcut::Barrier && simple::arrive(&mut sprint, placed) {
                    sprint.count(start..pc() + 1);
                    return true;
                }
                break 'stretches (false, pc());
            } else if placed.precedes_join && !sprint.is_alone() && !sprint.stays_first(pc() + 1) {
                break 'stretches (true, pc() + 1);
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
    fn stays_first(&mut self, pc: usize) -> bool {
        let Warp { ids, paths, .. } = &mut *self.warp;
        paths.running.pc = pc as Pc;
        paths.stays_first(self.grid.program, |it| self.barriers.ends(it, ids.rank, self.events))
    }
}
