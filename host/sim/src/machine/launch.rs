//! Runs a launch to its end, in the order that the scheduler gives.

use super::state::{Common, ResidentCluster};
use super::{sampling, turn, workers};
use crate::checks::ledger::{Detail, Setback};
use crate::checks::livelock::Cause;
use crate::checks::{EpochFormat, Plan, Storage, hangs, types};
use crate::error::{Error, Result, Step, Stop};
use crate::report::Findings;
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use crate::threads::{At, Grid};
use crate::views::Viewers;

/// A loop that only an ordinary load could end is a race or a hang. To find out which, more blocks
/// are started up to this many warps.
const MOST_WARPS_FOR_A_RACE: usize = 64;

/// A rough profiler sees this share of a launch's code for all its warps, within these bounds.
const ROUGH_SHARE: u64 = 64;
const ROUGH_EFFORT: [u64; 2] = [100_000, 2_000_000];

pub fn run(
    grid: &Grid,
    global: &mut Storage,
    viewers: &mut Viewers,
    settings: &Settings,
) -> Result<Findings> {
    let epochs = EpochFormat::new(grid)?;
    viewers.each(|viewer| viewer.launching(grid, global));
    // What a view has seen and what the heap has done cannot be undone.
    let may_be_undone = !viewers.any() && !grid.kernel.uses_heap;
    let detail = if may_be_undone { Detail::Marks } else { Detail::Launch };
    let mut plan = Plan { detail, needs: Vec::new(), may_be_undone };
    if viewers.want_values() {
        global.regions.fetch_mirrors();
    }
    viewers.reset_meter(grid.program);
    let mut common = Common::new(grid, global, viewers, settings);
    let (ending, cores) = match workers::try_run(grid, &mut common, epochs, settings, &mut plan) {
        Some(workers) => (Ok(()), workers),
        None => loop {
            common.global.begin(&plan);
            let ending = on_one_core(grid, &mut common, epochs, settings);
            let Some(Setback::Needs(region, detail)) = common.global.setback() else {
                break (ending, 1);
            };
            global.undo();
            plan.raise(region, detail);
            viewers.reset_meter(grid.program);
            common = Common::new(grid, global, viewers, settings);
        },
    };

    // Faults that have been found are worth more than the news that the run was too long.
    let ending = match ending {
        Err(Stop::Error(Error::Stopped)) if common.log.has_faults() => {
            Err(hangs::report_stopped(&mut common.log))
        }
        ending => ending,
    };
    let latent = common.results.conclude(common.global, &mut common.log, epochs);
    common.global.forget_accesses();
    let (mut faults, reports) = common.log.conclude(false);
    let (mistyped, mut warnings) =
        types::mismatches(grid.program, &common.routes, &common.global.regions);
    faults.extend(mistyped);
    warnings.extend(common.log.conclude(true).0);
    common.viewers.each(|viewer| viewer.launched(grid, &reports));
    common.viewers.end_launch(grid.program);
    let has_finished = ending.is_ok();
    match ending {
        Err(Stop::Error(error)) => Err(error),
        Ok(()) | Err(Stop::Fault) => Ok(Findings {
            printed: common.printed,
            faults,
            warnings,
            has_finished,
            latent,
            may_depend_on_order: grid.kernel.may_depend_on_order,
            cores,
        }),
    }
}

/// Shows a rough profiler a sample of a launch, and leaves memory as it was.
pub fn sample_first(
    grid: &Grid,
    global: &mut Storage,
    viewers: &mut Viewers,
    settings: &Settings,
) -> Result<()> {
    let (epochs, shape) = (EpochFormat::new(grid)?, &grid.shape);
    let straight_through =
        shape.blocks().saturating_mul((shape.warps_per_block * grid.program.code.len()) as u64);
    let effort = (straight_through / ROUGH_SHARE).clamp(ROUGH_EFFORT[0], ROUGH_EFFORT[1]);
    let settings = Settings {
        sample: Some(effort),
        is_thorough: false,
        show_progress: None,
        ..settings.clone()
    };
    global.begin(&Plan { detail: Detail::Launch, needs: Vec::new(), may_be_undone: true });
    // Whatever stops it is for the launch itself to find.
    _ = on_one_core(grid, &mut Common::new(grid, global, viewers, &settings), epochs, &settings);
    global.undo();
    viewers.each(|viewer| viewer.launched(grid, &[]));
    viewers.rest();
    Ok(())
}

fn on_one_core(grid: &Grid, common: &mut Common, epochs: EpochFormat, settings: &Settings) -> Step {
    if let Some(effort) = settings.sample
        && sampling::run(grid, common, epochs, effort)?
    {
        return Ok(());
    }
    let (shape, capacity) = (&grid.shape, grid.resident_clusters());
    let mut scheduler = match &settings.only_blocks {
        Some(blocks) => Scheduler::only(blocks.iter().filter_map(|&it| shape.cluster_of(it))),
        None => Scheduler::new(settings.seed, shape.clusters, capacity),
    };
    let (mut running, mut spare) = (Vec::<ResidentCluster>::new(), Vec::new());
    loop {
        for number in scheduler.admit(running.len()) {
            let mut resident = spare.pop().unwrap_or_else(|| {
                ResidentCluster::new(&mut common.dictionary, grid, running.len(), epochs)
            });
            resident.start(&mut common.dictionary, grid, number);
            common.starting(grid, &resident);
            running.push(resident);
        }
        if running.is_empty() {
            return Ok(());
        }
        scheduler.arrange_by(&mut running, |resident| resident.warps[0].ids.cluster);
        round(grid, common, &mut running, &mut scheduler)
            .inspect_err(|_| tell_where_threads_are(grid, common.viewers, &running))?;
        spare.extend(running.extract_if(.., |resident| resident.is_empty()));
        if common.global.setback().is_some() {
            return Ok(());
        } else if running.is_empty() {
            common.global.retire_clusters();
        }
        common.check_room(settings)?;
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
    running: &mut [ResidentCluster],
    scheduler: &mut Scheduler,
) -> Step {
    running.iter_mut().try_for_each(|resident| turn::round(grid, common, resident, scheduler))?;
    scheduler.end_round(std::mem::take(&mut common.activity));
    let Some(stuck) = turn::find_stuck(grid, common, running)? else { return Ok(()) };
    let warps = running.len() * running[0].warps.len();
    let is_worth_more = stuck.cause == Cause::Spin || warps < MOST_WARPS_FOR_A_RACE;
    if stuck.reads_global_memory && is_worth_more && scheduler.can_admit(running.len()) {
        scheduler.stall();
        return Ok(());
    }
    let is_gridlock = stuck.reads_global_memory && scheduler.is_full(running.len());
    Err(match is_gridlock {
        true => hangs::report_gridlock(stuck, &grid.shape, running.len(), &mut common.log),
        false => hangs::report_stuck(stuck, &mut common.log),
    })
}

fn tell_where_threads_are(grid: &Grid, viewers: &mut Viewers, running: &[ResidentCluster]) {
    for warp in running.iter().flat_map(|resident| &resident.warps) {
        for path in warp.paths.iter() {
            let at = At::new(grid, &warp.ids, path);
            viewers.tell(at, path.lanes, |viewer, event| viewer.stopped(event));
        }
    }
}
