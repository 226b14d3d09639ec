//! Runs a launch to its end, in the order that the scheduler gives.

use std::sync::Arc;

use super::execute::Core;
use super::state::{Common, Room};
use super::turn;
use crate::checks::hangs::{self, Watchdog};
use crate::checks::types::{self, Routes};
use crate::checks::{StampFormat, Storage};
use crate::error::{Error, Result, Step, Stop};
use crate::report::Findings;
use crate::scheduler::Scheduler;
use crate::threads::{At, Grid};
use crate::views::Viewers;

/// Warp instructions between two calls of [`ShowProgress`].
const PROGRESS_INTERVAL: u64 = 1 << 18;

/// Told, many times a second, how many of a launch's blocks have finished and how many it has.
pub type ShowProgress = Arc<dyn Fn(u64, u64) + Send + Sync>;

pub fn run(
    grid: &Grid,
    global: &mut Storage,
    viewers: &mut Viewers,
    budget: u64,
    seed: Option<u64>,
    checks_types: bool,
    show_progress: Option<&ShowProgress>,
) -> Result<Findings> {
    let stamps = StampFormat::new(grid)?;
    viewers.each(|viewer| viewer.launching(&grid.shape));
    let (watchdog, (log, printed, activity)) = (Watchdog::new(budget), Default::default());
    let routes = Routes::for_instructions(if checks_types { grid.program.code.len() } else { 0 });
    let mut common = Common { global, viewers, log, routes, printed, watchdog, activity };
    let scheduler = Scheduler::new(seed, grid.shape.clusters, grid.resident_clusters());
    let ending = all_clusters(grid, &mut common, scheduler, stamps, show_progress);

    common.global.forget_accesses();
    let (faults, reports) = common.log.conclude(false);
    let mut warnings = types::mismatches(grid.program, &common.routes, &common.global.regions);
    warnings.extend(common.log.conclude(true).0);
    common.viewers.each(|viewer| viewer.launched(&reports));
    match ending {
        Err(Stop::Error(error)) => Err(error),
        Ok(()) | Err(Stop::Fault) => Ok(Findings { printed: common.printed, faults, warnings }),
    }
}

fn all_clusters(
    grid: &Grid,
    common: &mut Common,
    mut scheduler: Scheduler,
    stamps: StampFormat,
    show_progress: Option<&ShowProgress>,
) -> Step {
    let (mut running, mut spare) = (Vec::<Room>::new(), Vec::new());
    let mut shown_at = 0;
    loop {
        for number in scheduler.admit(running.len()) {
            let mut room = spare.pop().unwrap_or_else(|| Room::new(grid, running.len(), stamps));
            room.start(grid, number);
            running.push(room);
        }
        if running.is_empty() {
            return Ok(());
        }
        scheduler.arrange(&mut running);
        for room in &mut running {
            round(grid, common, room, &mut scheduler)?;
        }
        scheduler.end_round(std::mem::take(&mut common.activity));
        spare.extend(running.extract_if(.., |room| room.is_empty()));

        let Watchdog { executed, finished_blocks, .. } = common.watchdog;
        if let Some(show) = show_progress.filter(|_| executed - shown_at > PROGRESS_INTERVAL) {
            shown_at = executed;
            show(finished_blocks, grid.shape.blocks());
        }
    }
}

/// Gives each of a cluster's warps a turn.
fn round(grid: &Grid, common: &mut Common, room: &mut Room, scheduler: &mut Scheduler) -> Step {
    let (Room { cluster, warps }, before) = (room, common.watchdog.executed);
    scheduler.arrange(warps);
    for warp in warps.iter_mut().filter(|warp| !warp.paths.parked.is_empty()) {
        turn::take(&mut Core { grid, common, cluster, warp }, scheduler.turn_length())?;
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
