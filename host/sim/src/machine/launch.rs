//! Runs a launch to its end, in the order that the scheduler gives.

use super::state::{Common, Room, Warp};
use super::{sampling, turn, workers};
use crate::checks::{StampFormat, Storage, hangs, types};
use crate::error::{Result, Step, Stop};
use crate::report::Findings;
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use crate::threads::{At, Grid, Wait};
use crate::views::Viewers;

/// Once every running cluster has spun for this many rounds with no news, none is going to come.
const HOPELESS: u32 = 64;

pub fn run(
    grid: &Grid,
    global: &mut Storage,
    viewers: &mut Viewers,
    settings: &Settings,
) -> Result<Findings> {
    let stamps = StampFormat::new(grid)?;
    viewers.each(|viewer| viewer.launching(grid, global));
    let mut common = Common::new(grid, global, viewers, settings);
    let (ending, cores) = match workers::try_run(grid, &mut common, stamps, settings) {
        Some(workers) => (Ok(()), workers),
        None => (on_one_core(grid, &mut common, stamps, settings), 1),
    };

    common.global.forget_accesses();
    let (mut faults, reports) = common.log.conclude(false);
    if grid.is_sampled && ending.is_ok() {
        faults.clear();
    }
    let mut warnings = types::mismatches(grid.program, &common.routes, &common.global.regions);
    warnings.extend(common.log.conclude(true).0);
    common.viewers.each(|viewer| viewer.launched(grid, &reports));
    match ending {
        Err(Stop::Error(error)) => Err(error),
        Ok(()) | Err(Stop::Fault) => {
            Ok(Findings { printed: common.printed, faults, warnings, cores })
        }
    }
}

fn on_one_core(grid: &Grid, common: &mut Common, stamps: StampFormat, settings: &Settings) -> Step {
    if let Some(effort) = settings.sample
        && sampling::run(grid, common, stamps, effort)?
    {
        return Ok(());
    }
    let mut scheduler =
        Scheduler::new(settings.seed, grid.shape.clusters, grid.resident_clusters());
    let (mut running, mut spare) = (Vec::<Room>::new(), Vec::new());
    loop {
        for number in scheduler.admit(running.len()) {
            let mut room = spare.pop().unwrap_or_else(|| Room::new(grid, running.len(), stamps));
            room.start(grid, number);
            common.starting(grid, &room);
            running.push(room);
        }
        if running.is_empty() {
            return Ok(());
        }
        scheduler.arrange(&mut running);
        round(grid, common, &mut running, &mut scheduler)
            .inspect_err(|_| tell_where_threads_are(grid, common.viewers, &running))?;
        scheduler.end_round(std::mem::take(&mut common.activity));
        spare.extend(running.extract_if(.., |room| room.is_empty()));
        if running.is_empty() && settings.sample.is_some_and(|it| common.watchdog.executed > it) {
            return Ok(());
        }
        common.show_progress(grid, common.watchdog.finished_blocks);
    }
}

/// Gives each running cluster a turn.
fn round(
    grid: &Grid,
    common: &mut Common,
    running: &mut [Room],
    scheduler: &mut Scheduler,
) -> Step {
    for room in &mut *running {
        let others_spun = std::mem::take(&mut common.activity.spun);
        turn::round(grid, common, room, scheduler)?;
        room.spins += u32::from(common.activity.spun);
        common.activity.spun |= others_spun;
    }
    if common.activity.signalled || common.activity.laboured {
        running.iter_mut().for_each(|room| room.spins = 0);
    }
    if scheduler.is_full(running.len()) && running.iter().all(|room| room.spins > HOPELESS) {
        for Warp { seat, paths, .. } in running.iter().flat_map(|room| &room.warps) {
            if let Some(path) = paths.parked.iter().find(|path| path.wait == Wait::Yielded) {
                let at = At::new(grid, seat, path);
                return Err(hangs::report_gridlock(at, running.len(), &mut common.log));
            }
        }
    }
    Ok(())
}

fn tell_where_threads_are(grid: &Grid, viewers: &mut Viewers, running: &[Room]) {
    for warp in running.iter().flat_map(|room| &room.warps) {
        let paths = warp.paths.parked.iter().chain([&warp.paths.running]);
        for path in paths.filter(|path| path.lanes.any()) {
            let at = At::new(grid, &warp.seat, path);
            viewers.tell(at, path.lanes, |viewer, event| viewer.stopped(event));
        }
    }
}
