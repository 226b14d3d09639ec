//! Runs a launch on several cores, where that is sure to give what running it in order gives.
//!
//! Most kernels' blocks have nothing to do with each other. So each worker takes batches of
//! clusters and runs them on speculative copies of global memory, which are merged at the end. If a
//! worker finds anything to report, or touches a byte that another changed, the copies are thrown
//! away and the launch runs in order. Every report therefore comes from a run in order.

use std::slice::from_ref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::builtins::MAX_PRINTED_BYTES;
use super::state::{Common, ResidentCluster};
use super::turn;
use crate::checks::ledger::{self, Detail, Finished, Setback};
use crate::checks::types::Routes;
use crate::checks::{EpochFormat, Plan, Storage};
use crate::kernel::instruction::Op;
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use crate::threads::Grid;
use crate::views::{Meter, Viewers, Watch};

/// A thread is worth starting for about this many warp instructions.
const LEAST_WORK: u64 = 4096;
/// How often code that has a loop is taken to run.
const PASSES: u64 = 4;
/// Enough for the workers to finish at about the same time.
const BATCHES_EACH: u64 = 32;
/// The copies may take one and a half times the regions that are written, and this many bytes more.
/// As much again may go to having them in huge pages.
const ALLOWANCE: usize = 40 << 20;
/// Warp instructions between two looks at whether a worker should go on.
const REVIEW_INTERVAL: u64 = 4096;

/// Returns how many workers ran the launch. If none did, only the plan may have changed.
pub fn try_run(
    grid: &Grid,
    common: &mut Common,
    epochs: EpochFormat,
    settings: &Settings,
    plan: &mut Plan,
) -> Option<usize> {
    let (shape, code) = (&grid.shape, &grid.program.code);
    let is_directed = settings.seed.is_some() || settings.only_blocks.is_some();
    if grid.kernel.needs_order || !plan.may_be_undone || is_directed || shape.clusters == 1 {
        return None;
    }
    let has_loop =
        code.iter().any(|it| matches!(it.op, Op::Branch(to) if code[to as usize].rank <= it.rank));
    let warps = shape.blocks().saturating_mul(shape.warps_per_block as u64);
    let work = warps.saturating_mul(code.len() as u64 * if has_loop { PASSES } else { 1 });
    let mut workers = (settings.cores as u64).min(shape.clusters).min(work / LEAST_WORK);
    let is_metered = common.viewers.meter.is_some();
    common.global.forget_accesses();
    while workers > 1 && plan.detail != Detail::Launch {
        if !has_addresses_for_copies(common.global, workers) {
            workers /= 2;
            continue;
        }
        let attempt = common.global.lend(|original| {
            let (next, size, setback) = Default::default();
            Team {
                grid,
                settings,
                epochs,
                workers,
                original,
                plan,
                is_metered,
                next,
                size,
                setback,
            }
            .run()
        });
        match attempt.and_then(|shares| merge(shares, common)) {
            Ok(()) => return Some(workers as usize),
            Err(Setback::Needs(region, detail)) => plan.raise(region, detail),
            Err(Setback::Memory) => workers /= 2,
            Err(Setback::NeedsOrder) => break,
        }
    }
    None
}

/// A copy takes memory only where it is touched, but addresses for all of it, which may be limited.
fn has_addresses_for_copies(global: &Storage, workers: u64) -> bool {
    let sizes = (0..global.regions.len()).map(|index| global.regions[index].bytes.len());
    let reserve = |size| {
        let mut copy = Vec::<u8>::new();
        copy.try_reserve_exact(size).map(|()| copy)
    };
    let large = sizes.filter(|&size| size >= ALLOWANCE);
    let copies = large.flat_map(|size| (0..workers).map(move |_| reserve(size)));
    std::hint::black_box(copies.collect::<Result<Vec<_>, _>>()).is_ok()
}

/// One attempt.
struct Team<'a> {
    grid: &'a Grid<'a>,
    settings: &'a Settings,
    epochs: EpochFormat,
    workers: u64,
    original: &'a Arc<Storage>,
    plan: &'a Plan,
    is_metered: bool,
    /// The first cluster that nobody has taken.
    next: AtomicU64,
    /// Of all the copies, in bytes.
    size: AtomicUsize,
    /// The first that any worker met, which stops them all.
    setback: OnceLock<Setback>,
}

/// What came of one worker's batches.
struct Share {
    copies: Vec<Finished>,
    routes: Routes,
    meter: Option<Box<Meter>>,
    /// By each batch's first cluster.
    printed: Vec<(u64, String)>,
}

impl Team<'_> {
    fn run(self) -> Result<Vec<Share>, Setback> {
        let work = || self.work().map_err(|setback| *self.setback.get_or_init(|| setback));
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..self.workers).filter_map(spawn).collect();
            let own = work();
            let others = others.into_iter().map(|other| other.join().expect("a worker panicked"));
            others.chain([own]).collect()
        })
    }

    fn work(&self) -> Result<Share, Setback> {
        let (grid, clusters) = (self.grid, self.grid.shape.clusters);
        let mut global = Storage::over(self.original, self.plan);
        let mut viewers = Viewers::new(Watch::default());
        viewers.meter =
            self.is_metered.then(|| Meter::for_instructions(grid.program.code.len()).into());
        // An endless loop will use up the budget again in order, so it gets only part of it here.
        let settings = Settings {
            budget: self.settings.budget.map(|budget| budget / 8),
            ..self.settings.clone()
        };
        let mut common = Common::new(grid, &mut global, &mut viewers, &settings);
        let mut resident = ResidentCluster::new(&mut common.dictionary, grid, 0, self.epochs);
        let mut scheduler = Scheduler::new(None, clusters, 1);
        let (batch, mut size) = (clusters.div_ceil(BATCHES_EACH * self.workers), 0);
        let (mut printed, mut printed_bytes) = (Vec::new(), 0);
        let (mut next_review, mut huge_bytes) = (0, ALLOWANCE / self.workers as usize);
        while let Some(first) = Some(self.next.fetch_add(batch, Relaxed)).filter(|&n| n < clusters)
        {
            for number in first..clusters.min(first + batch) {
                resident.start(&mut common.dictionary, grid, number);
                while !resident.is_empty() {
                    let stuck = turn::round(grid, &mut common, &mut resident, &mut scheduler)
                        .and_then(|()| turn::find_stuck(grid, &mut common, from_ref(&resident)));
                    let goes_on = matches!(stuck, Ok(None)) && !common.is_fair;
                    if goes_on && common.watchdog.executed < next_review {
                        continue;
                    }
                    self.review(&common, &mut size, printed_bytes)?;
                    if !goes_on || common.check_room(&settings).is_err() {
                        return Err(Setback::NeedsOrder);
                    }
                    next_review = common.watchdog.executed + REVIEW_INTERVAL;
                    common.global.prefer_huge_pages(&mut huge_bytes);
                    common.show_progress(grid, first * grid.shape.blocks_per_cluster as u64);
                }
                common.global.retire_clusters();
            }
            self.review(&common, &mut size, printed_bytes)?;
            printed_bytes += common.printed.len();
            printed.push((first, std::mem::take(&mut common.printed)));
        }
        let routes = common.routes;
        Ok(Share { copies: global.into_copies(), routes, meter: viewers.meter, printed })
    }

    /// Whether a worker may go on. `counted` is the size that it has added to the team's so far.
    fn review(&self, common: &Common, counted: &mut usize, printed: usize) -> Result<(), Setback> {
        common.global.setback().or(self.setback.get().copied()).map_or(Ok(()), Err)?;
        let prints_much =
            printed + common.printed.len() > MAX_PRINTED_BYTES / self.workers as usize;
        if common.log.has_any() || common.activity.spun || prints_much {
            return Err(Setback::NeedsOrder);
        }
        let [taken, written] = common.global.bytes();
        let (growth, allowed) = (taken.saturating_sub(*counted), written + written / 2 + ALLOWANCE);
        *counted += growth;
        if growth > 0 && self.size.fetch_add(growth, Relaxed) + growth > allowed {
            return Err(Setback::Memory);
        }
        Ok(())
    }
}

fn merge(mut shares: Vec<Share>, common: &mut Common) -> Result<(), Setback> {
    let mut copies: Vec<_> = shares.iter_mut().flat_map(|share| share.copies.drain(..)).collect();
    copies.sort_by_key(|finished| finished.ledger.index);
    let of_one_region = |a: &Finished, b: &Finished| a.ledger.index == b.ledger.index;
    copies.chunk_by(of_one_region).try_for_each(ledger::are_apart)?;
    copies.chunk_by_mut(of_one_region).for_each(|copies| common.global.merge(copies));
    let mut printed = Vec::new();
    for share in shares {
        common.routes.merge(share.routes);
        printed.extend(share.printed);
        if let Some((all, own)) = common.viewers.meter.as_mut().zip(share.meter) {
            all.merge(*own);
        }
    }
    printed.sort_by_key(|&(first, _)| first);
    common.printed = printed.into_iter().map(|(_, text)| text).collect();
    Ok(())
}
