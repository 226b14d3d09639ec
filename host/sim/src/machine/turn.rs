//! The warps' turns: which of a warp's paths runs, and for how long.

use super::execute::{self, Next};
use super::parts::Core;
use super::plain_access;
use super::state::{Common, ResidentCluster};
use crate::checks::hangs;
use crate::checks::livelock::{Stuck, Verdict};
use crate::error::{Error, Step, Stop};
use crate::kernel::instruction::Op;
use crate::kernel::layout::Shortcut;
use crate::rows::vectorised;
use crate::scheduler::Scheduler;
use crate::threads::{At, Grid, Path, Wait};

/// Gives each of a cluster's warps a turn.
pub fn round(
    grid: &Grid,
    common: &mut Common,
    resident: &mut ResidentCluster,
    scheduler: &mut Scheduler,
) -> Step {
    let (ResidentCluster { cluster, warps, .. }, before) = (resident, common.watchdog.executed);
    scheduler.arrange_by(warps, |warp| warp.ids.warp as u64);
    for warp in warps.iter_mut().filter(|warp| !warp.paths.parked.is_empty()) {
        take(&mut Core { grid, common, scheduler, cluster, warp })?;
    }
    if common.watchdog.executed == before {
        let waiting = warps
            .iter()
            .flat_map(|warp| warp.paths.parked.iter().map(|path| At::new(grid, &warp.ids, path)));
        return Err(hangs::report_deadlock(waiting, &mut common.log));
    }
    if cluster.timeline.now > cluster.timeline.epochs.latest_time() {
        let cause = "the launch synchronises more often than the race check can number";
        return Err(Stop::Error(Error::Unsupported(cause.into())));
    }
    Ok(())
}

/// After a round of all these clusters: whether their threads have been shown to loop for ever.
pub fn find_stuck(
    grid: &Grid,
    common: &mut Common,
    running: &[ResidentCluster],
) -> Step<Option<Stuck>> {
    let warps = || running.iter().flat_map(|resident| &resident.warps);
    let paths = warps().flat_map(|warp| warp.paths.parked.iter().map(|path| (&warp.ids, path)));
    match common.watchdog.end_round(grid.program, running.len() * running[0].warps.len(), paths)? {
        Verdict::MayEnd | Verdict::WaitsForTime => {}
        Verdict::Starved => common.is_fair = true,
        Verdict::Stuck(stuck) => return Ok(Some(stuck)),
    }
    Ok(None)
}

/// The turn ends at the first loop to go round once its length is used up.
fn take(core: &mut Core) -> Step {
    core.warp.paths.wake(Wait::Yielded);
    let length = core.scheduler.turn_length();
    let mut ends_at = core.common.watchdog.executed + length;
    while take_next_path(core) {
        let out_of_time = run_path(core, ends_at)?;
        if out_of_time && core.common.is_fair {
            core.warp.paths.running.wait = Wait::Yielded;
            ends_at = core.common.watchdog.executed + length;
        }
        core.warp.paths.park_running();
        if out_of_time && !core.common.is_fair {
            break;
        }
    }
    Ok(())
}

/// Wakes what can be woken, and takes out the ready path that is furthest behind.
fn take_next_path(core: &mut Core) -> bool {
    while let Some(index) = core.warp.paths.parked.iter().position(|path| can_wake(core, path)) {
        let paths = &mut core.warp.paths;
        paths.resume(index);
        if let Wait::Barrier { number, .. } = std::mem::take(&mut paths.running.wait) {
            core.leave_barrier(number);
        }
        if core.warp.paths.parked.is_empty() {
            return true;
        }
        core.warp.paths.park_running();
    }
    let (program, paths) = (core.grid.program, &mut core.warp.paths);
    let ready = paths.parked.iter().enumerate().filter(|(_, path)| path.wait == Wait::Ready);
    let Some((index, _)) = ready.min_by(|(_, a), (_, b)| a.cmp_ranks(b, program)) else {
        return false;
    };
    paths.resume(index);
    true
}

#[inline(always)]
fn can_wake(core: &Core, path: &Path) -> bool {
    match path.wait {
        Wait::Barrier { number, generation } => {
            core.cluster.barriers.completed(core.warp.ids.rank, number) > generation
        }
        Wait::Event(events) => core.cluster.events() > events,
        _ => false,
    }
}

/// Whether [`take_next_path`] would only take the running path again.
#[inline(always)]
fn stays_first(core: &Core) -> bool {
    let (program, paths) = (core.grid.program, &core.warp.paths);
    paths.parked.iter().all(|other| match other.wait {
        Wait::Ready => paths.running.cmp_ranks(other, program).is_lt(),
        _ => other.pc != paths.running.pc && !can_wake(core, other),
    })
}

vectorised!(
    /// Runs the path until another may be further behind. Returns whether the turn's time is up.
    fn run_path(core: &mut Core, ends_at: u64) -> Step<bool> {
        let (code, placed) = (&core.grid.program.code[..], &core.grid.layout.code[..]);
        let mut is_followed = core.is_followed();
        loop {
            let pc = core.warp.paths.running.pc as usize;
            let (instruction, own) = (&code[pc], &placed[pc]);
            core.common.watchdog.executed += 1;
            let next = match (own.shortcut, &instruction.op) {
                _ if is_followed => None,
                (Shortcut::Straight(count), _) => {
                    is_followed = !core.compute_straight(&placed[pc..pc + usize::from(count)]);
                    Some(Next::Following)
                }
                (Shortcut::Access, _) => {
                    let lanes = core.lanes_of(own);
                    let is_made =
                        !lanes.any() || plain_access::try_access(core, instruction, own, lanes);
                    is_made.then(|| core.count(1, lanes)).map(|()| Next::Following)
                }
                (Shortcut::Branch, &Op::Branch(target)) => {
                    let lanes = core.lanes_of(own);
                    core.count(1, lanes);
                    Some(core.branch(instruction, lanes, target))
                }
                _ => None,
            };
            let next = match next {
                Some(next) => next,
                None => {
                    let next = execute::execute(core, instruction, own)?;
                    is_followed = core.is_followed();
                    next
                }
            };
            let has_jumped = match next {
                Next::Following => {
                    core.warp.paths.running.pc += 1;
                    false
                }
                Next::Jump(target) => {
                    let goes_round = code[target as usize].rank <= instruction.rank;
                    if goes_round {
                        core.check_budget(target)?;
                    }
                    core.warp.paths.running.pc = target;
                    if goes_round && core.common.watchdog.executed > ends_at {
                        return Ok(true);
                    }
                    true
                }
                Next::Reconsider => return Ok(false),
            };
            let paths = &core.warp.paths;
            if !paths.parked.is_empty()
                && (has_jumped || code[paths.running.pc as usize].joins)
                && !stays_first(core)
            {
                return Ok(false);
            }
        }
    }
);
