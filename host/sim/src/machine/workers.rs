//! Runs a launch on several cores, where that is sure to give what running it in order gives.
//!
//! Most kernels' blocks have nothing to do with each other. So each worker takes batches of
//! clusters and runs them on [speculative copies](speculation) of global memory, which are merged at the end. If a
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
use crate::checks::speculation::{self, Finished, Setback};
use crate::checks::types::Routes;
use crate::checks::{EpochFormat, Original, Storage};
use crate::scheduler::Scheduler;
use crate::settings::Settings;
use crate::threads::Grid;
use crate::views::{Viewers, Watch};

/// A thread is worth starting for about this many warp instructions.
const LEAST_WORK: u64 = 2048;
/// Enough for the workers to finish at about the same time.
const BATCHES_EACH: u64 = 32;
/// The copies may take this many times the size of global memory, and some bytes more.
const ALLOWANCE: (usize, usize) = (8, 40 << 20);

/// Returns how many workers ran the launch. If none did, nothing has changed.
pub fn try_run(
    grid: &Grid,
    common: &mut Common,
    epochs: EpochFormat,
    settings: &Settings,
) -> Option<usize> {
    let shape = &grid.shape;
    let warps = shape.blocks().saturating_mul(shape.warps_per_block as u64);
    let worthwhile = warps.saturating_mul(grid.program.code.len() as u64) / LEAST_WORK;
    let mut workers = (settings.cores as u64).min(shape.clusters).min(worthwhile);
    let uses_heap = common.global.regions.heap_bytes() > 0;
    let is_directed = settings.seed.is_some() || settings.only_blocks.is_some();
    if grid.kernel.needs_order || uses_heap || common.viewers.any() || is_directed {
        return None;
    }
    let mut in_place = Vec::new();
    while workers > 1 {
        let attempt = common.global.lend(&in_place, |original| {
            let (next, size, setback) = Default::default();
            Team { grid, settings, epochs, workers, original, next, size, setback }.run()
        });
        match attempt {
            Ok(shares) => return merge(shares, common).then_some(workers as usize),
            Err(Setback::InPlace(region)) => in_place.push(region),
            Err(Setback::Memory) => workers /= 2,
            Err(Setback::NeedsOrder) => break,
        }
    }
    None
}

/// One attempt.
struct Team<'a> {
    grid: &'a Grid<'a>,
    settings: &'a Settings,
    epochs: EpochFormat,
    workers: u64,
    original: Arc<Original>,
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
        let mut global = Storage::copied_from(self.original.clone());
        let mut viewers = Viewers::new(Watch::default());
        // An endless loop will use up the budget again in order, so it gets only part of it here.
        let settings = Settings {
            budget: self.settings.budget.map(|budget| budget / 8),
            ..self.settings.clone()
        };
        let mut common = Common::new(grid, &mut global, &mut viewers, &settings);
        let mut resident = ResidentCluster::new(grid, 0, self.epochs);
        let mut scheduler = Scheduler::new(None, clusters, 1);
        let (batch, mut size) = (clusters.div_ceil(BATCHES_EACH * self.workers), 0);
        let (mut printed, mut printed_bytes) = (Vec::new(), 0);
        while let Some(first) = Some(self.next.fetch_add(batch, Relaxed)).filter(|&n| n < clusters)
        {
            for number in first..clusters.min(first + batch) {
                resident.start(grid, number);
                while !resident.is_empty() {
                    let stuck = turn::round(grid, &mut common, &mut resident, &mut scheduler)
                        .and_then(|()| turn::find_stuck(grid, &mut common, from_ref(&resident)));
                    if !matches!(stuck, Ok(None)) || common.is_fair {
                        return Err(Setback::NeedsOrder);
                    }
                    self.review(&common, &mut size, printed_bytes)?;
                    common.show_progress(grid, first * grid.shape.blocks_per_cluster as u64);
                }
            }
            printed_bytes += common.printed.len();
            printed.push((first, std::mem::take(&mut common.printed)));
        }
        let routes = common.routes;
        Ok(Share { copies: global.into_copies(), routes, printed })
    }

    /// Whether a worker may go on. `counted` is the size that it has added to the team's so far.
    fn review(&self, common: &Common, counted: &mut usize, printed: usize) -> Result<(), Setback> {
        let own = common.global.copies().find_map(|copy| copy.setback);
        own.or(self.setback.get().copied()).map_or(Ok(()), Err)?;
        let prints_much =
            printed + common.printed.len() > MAX_PRINTED_BYTES / self.workers as usize;
        if common.log.has_any() || common.activity.spun || prints_much {
            return Err(Setback::NeedsOrder);
        }
        let growth = common.global.copies().map(|copy| copy.size()).sum::<usize>() - *counted;
        *counted += growth;
        let allowed = ALLOWANCE.0 * self.original.bytes + ALLOWANCE.1;
        if growth > 0 && self.size.fetch_add(growth, Relaxed) + growth > allowed {
            return Err(Setback::Memory);
        }
        Ok(())
    }
}

fn merge(mut shares: Vec<Share>, common: &mut Common) -> bool {
    let mut copies: Vec<_> = shares.iter_mut().flat_map(|share| share.copies.drain(..)).collect();
    copies.sort_by_key(|finished| finished.copy.index);
    let by_region = || copies.chunk_by(|a, b| a.copy.index == b.copy.index);
    if !by_region().all(speculation::are_apart) {
        return false;
    }
    by_region().for_each(|copies| common.global.merge(copies));
    let mut printed = Vec::new();
    for share in shares {
        common.routes.merge(share.routes);
        printed.extend(share.printed);
    }
    printed.sort_by_key(|&(first, _)| first);
    common.printed = printed.into_iter().map(|(_, text)| text).collect();
    true
}
