//! The warps' turns: which of a warp's paths runs, and for how long.

use super::execute::{self, Next};
use super::parts::Core;
use super::sprint;
use super::state::{Common, ResidentCluster};
use super::warp::Warp;
use crate::checks::hangs;
use crate::checks::livelock::{Stuck, Verdict};
use crate::error::{Error, Step, Stop};
use crate::kernel::layout::Shortcut;
use crate::scheduler::Scheduler;
use crate::threads::{At, Grid, Path, Paths, Wait};

/// Gives each of a cluster's warps a turn.
pub fn round(
    grid: &Grid,
    common: &mut Common,
    resident: &mut ResidentCluster,
    scheduler: &mut Scheduler,
) -> Step {
    let (ResidentCluster { cluster, warps, .. }, before) = (resident, common.watchdog.executed);
    scheduler.arrange_by(warps, |warp| warp.ids.warp as u64);
    for warp in warps.iter_mut().filter(|warp| warp.paths.any()) {
        take(&mut Core { grid, common, scheduler, cluster, warp })?;
    }
    if common.watchdog.executed == before {
        let waiting = warps
            .iter()
            .flat_map(|warp| warp.paths.iter().map(|path| At::new(grid, &warp.ids, path)));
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
    let paths = warps().flat_map(|warp| warp.paths.iter().map(|path| (&warp.ids, path)));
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
    let Path { lanes, wait, .. } = core.warp.paths.running;
    if core.warp.paths.parked.is_empty() {
        let is_over = lanes.any() && ends(core, wait);
        if is_over {
            end_wait(core);
        }
        return is_over || lanes.any() && matches!(wait, Wait::Ready);
    }
    while let Some(index) = core.warp.paths.parked.iter().position(|path| ends(core, path.wait)) {
        core.warp.paths.resume(index);
        end_wait(core);
        if core.warp.paths.parked.is_empty() {
            return true;
        }
        core.warp.paths.park_running();
    }
    let (program, paths) = (core.grid.program, &mut core.warp.paths);
    let is_ready = |(_, path): &(_, &Path)| matches!(path.wait, Wait::Ready);
    let ready = paths.parked.iter().enumerate().filter(is_ready);
    let Some((index, _)) = ready.min_by(|(_, a), (_, b)| a.cmp_ranks(b, program)) else {
        return false;
    };
    paths.resume(index);
    true
}

#[inline(always)]
fn end_wait(core: &mut Core) {
    if let Wait::Barrier { number, .. } = std::mem::take(&mut core.warp.paths.running.wait)
        && !try_leave(core, number)
    {
        core.leave_barrier(number);
    }
}

/// Moves the path past a plain barrier of the whole block. Says whether it could.
#[inline(always)]
fn try_leave(core: &mut Core, number: usize) -> bool {
    let Warp { ids, paths: Paths { running, .. }, knowledge, .. } = &mut *core.warp;
    let shortcut = core.grid.layout.code[running.pc as usize].shortcut;
    let (Some(clock), Shortcut::Barrier) =
        (core.cluster.barriers.settled_clock(ids.rank, number), shortcut)
    else {
        return false;
    };
    knowledge.adopt_settled(running.lanes, clock);
    running.pc += 1;
    true
}

#[inline(always)]
fn ends(core: &Core, wait: Wait) -> bool {
    core.cluster.barriers.ends(wait, core.warp.ids.rank, core.cluster.events())
}

/// Runs the path until another may be further behind. Returns whether the turn's time is up.
fn run_path(core: &mut Core, ends_at: u64) -> Step<bool> {
    let (code, placed) = (&core.grid.program.code[..], &core.grid.layout.code[..]);
    loop {
        let has_short_cut = placed[core.warp.paths.running.pc as usize].shortcut != Shortcut::None;
        if has_short_cut && !core.is_followed() && sprint::run(core, ends_at) {
            return Ok(false);
        }
        let pc = core.warp.paths.running.pc as usize;
        core.common.watchdog.executed += 1;
        let is_followed = core.is_followed() | core.warp.in_flight.any();
        let may_meet_others = match execute::execute(core, &code[pc], &placed[pc], is_followed)? {
            Next::Following => {
                core.warp.paths.running.pc += 1;
                placed[pc].precedes_join
            }
            Next::Jump(target) => {
                let goes_round = code[target as usize].rank <= code[pc].rank;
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
        if may_meet_others && !core.warp.paths.stays_first(core.grid.program, |it| ends(core, it)) {
            return Ok(false);
        }
    }
}
