//! The warps' turns: which of a warp's paths runs, and for how long.

use super::execute::{Core, Next};
use super::state::{Common, Room};
use crate::checks::hangs;
use crate::error::{Error, Step, Stop};
use crate::scheduler::Scheduler;
use crate::threads::{At, Grid, Path, Wait};

/// Gives each of a cluster's warps a turn.
pub fn round(grid: &Grid, common: &mut Common, room: &mut Room, scheduler: &mut Scheduler) -> Step {
    let (Room { cluster, warps, .. }, before) = (room, common.watchdog.executed);
    scheduler.arrange(warps);
    for warp in warps.iter_mut().filter(|warp| !warp.paths.parked.is_empty()) {
        take(&mut Core { grid, common, cluster, warp }, scheduler.turn_length())?;
    }
    if common.watchdog.executed == before {
        let waiting = warps
            .iter()
            .flat_map(|warp| warp.paths.parked.iter().map(|path| At::new(grid, &warp.seat, path)));
        return Err(hangs::report_deadlock(waiting, &mut common.log));
    }
    if cluster.timeline.now > cluster.timeline.stamps.latest_time() {
        let cause = "the launch synchronises more often than the race check can number";
        return Err(Stop::Error(Error::Unsupported(cause.into())));
    }
    Ok(())
}

/// The turn ends at the first loop to go round after `length` instructions.
fn take(core: &mut Core, length: u64) -> Step {
    core.warp.paths.wake(Wait::Yielded);
    let ends_at = core.common.watchdog.executed + length;
    while take_next_path(core) {
        let out_of_time = run_path(core, ends_at)?;
        let warp = &mut *core.warp;
        if out_of_time {
            warp.long_turns += 1;
            core.common.activity.laboured = true;
            // The loop may be waiting for another lane in a way that was not recognised.
            if warp.long_turns.is_multiple_of(256) {
                warp.paths.running.wait = Wait::Yielded;
            }
        }
        warp.paths.park_running();
        if out_of_time {
            break;
        }
    }
    Ok(())
}

/// Wakes what can be woken, and takes out the ready path that is furthest behind.
fn take_next_path(core: &mut Core) -> bool {
    while let Some(index) = core.warp.paths.parked.iter().position(|path| can_wake(core, path)) {
        let paths = &mut core.warp.paths;
        paths.running = paths.parked.remove(index);
        if let Wait::Barrier { number, .. } = std::mem::take(&mut paths.running.wait) {
            core.leave_barrier(number);
        }
        core.warp.paths.park_running();
    }
    let (program, paths) = (core.grid.program, &mut core.warp.paths);
    let ready = paths.parked.iter().enumerate().filter(|(_, path)| path.wait == Wait::Ready);
    let Some((index, _)) = ready.min_by(|(_, a), (_, b)| a.ranks(program).cmp(b.ranks(program)))
    else {
        return false;
    };
    paths.running = paths.parked.remove(index);
    true
}

fn can_wake(core: &Core, path: &Path) -> bool {
    match path.wait {
        Wait::Barrier { number, generation } => {
            core.cluster.barriers.completed(core.warp.seat.rank, number) > generation
        }
        Wait::Event(events) => core.cluster.events() > events,
        _ => false,
    }
}

/// Runs the path until another may be further behind. Returns whether the turn's time is up.
fn run_path(core: &mut Core, ends_at: u64) -> Step<bool> {
    let code = &core.grid.program.code;
    loop {
        let instruction = &code[core.warp.paths.running.pc as usize];
        core.common.watchdog.executed += 1;
        match core.execute(instruction)? {
            Next::Following => core.warp.paths.running.pc += 1,
            Next::Jump(target) => {
                let goes_round = code[target as usize].rank <= instruction.rank;
                if goes_round {
                    core.check_budget(target)?;
                }
                core.warp.paths.running.pc = target;
                let out_of_time = goes_round && core.common.watchdog.executed > ends_at;
                if out_of_time || !core.warp.paths.parked.is_empty() {
                    return Ok(out_of_time);
                }
            }
            Next::Reconsider => return Ok(false),
        }
        let paths = &core.warp.paths;
        if !paths.parked.is_empty() && code[paths.running.pc as usize].joins {
            return Ok(false);
        }
    }
}
