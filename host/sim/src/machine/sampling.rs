//! Runs only as much of a launch as the estimate needs.
//!
//! A short launch runs whole. Of a longer one, patches of neighbouring clusters are taken from all
//! over the grid. Before each patch come the earlier clusters that may share data with it, which
//! only warm the cache. If one cluster is too long by itself, its loops are cut: see `skipping`.

use std::collections::BTreeSet;
use std::slice::from_ref;

use super::skipping::Skipper;
use super::state::{Common, ResidentCluster};
use super::turn;
use crate::checks::EpochFormat;
use crate::error::{Step, Stop};
use crate::kernel::instruction::Op;
use crate::scheduler::Scheduler;
use crate::threads::Grid;

/// How many passes of a loop run before it is cut, at each attempt.
const PATIENCE: [Option<u64>; 5] = [None, Some(256), Some(64), Some(16), Some(4)];
/// Loops are cut until the effort is enough for this many clusters.
const FEWEST_CLUSTERS: u64 = 48;
/// The same for a rough profiler. Its advice depends on what a block uses again, which a few passes hide.
const FEWEST_IF_ROUGH: u64 = 3;
/// Steps of this share of the grid leave no large part of it out, however few they are.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
const MOST_PATCHES: u32 = 512;

enum Setback {
    TooLong,
    /// A cluster cannot end alone, so it may be waiting for others.
    Waits,
    Stopped(Stop),
}

struct Sampler<'r, 'a> {
    grid: &'r Grid<'r>,
    common: &'r mut Common<'a>,
    resident: ResidentCluster,
    fewest_clusters: u64,
    /// For one cluster.
    most_effort: u64,
}

/// `effort` is in warp instructions. Returns false if the clusters have to run side by side.
pub fn run(grid: &Grid, common: &mut Common, epochs: EpochFormat, effort: u64) -> Step<bool> {
    // The warps on either side of an mbarrier would not jump alike.
    let can_skip = !grid.program.has(|op| matches!(op, Op::Mbarrier(_) | Op::ClusterWait));
    if grid.workspace != 0 {
        common.skipper = PATIENCE[3].filter(|_| can_skip).map(|it| Skipper::new(grid.program, it));
        return Ok(false);
    }
    let attempts = if can_skip { &PATIENCE[..] } else { &PATIENCE[..1] };
    let fewest_clusters =
        if common.viewers.are_rough() { FEWEST_IF_ROUGH } else { FEWEST_CLUSTERS };
    for (attempt, patience) in (1..).zip(attempts) {
        common.skipper = patience.map(|patience| Skipper::new(grid.program, patience));
        let is_last = attempt == attempts.len();
        let most_effort = effort / fewest_clusters.min(grid.shape.clusters);
        let most_effort = if is_last { u64::MAX } else { most_effort };
        let resident = ResidentCluster::new(&mut common.dictionary, grid, 0, epochs);
        match (Sampler { grid, common, resident, fewest_clusters, most_effort }).sample(effort) {
            Ok(()) => break,
            Err(Setback::Stopped(stop)) => return Err(stop),
            Err(Setback::TooLong) => common.viewers.profiler().start_again(),
            Err(Setback::Waits) => {
                common.viewers.profiler().start_again();
                return Ok(false);
            }
        }
    }
    Ok(true)
}

impl Sampler<'_, '_> {
    fn sample(&mut self, effort: u64) -> Result<(), Setback> {
        let (clusters, start) = (self.grid.shape.clusters, self.effort());
        // In order for as long as all of it may fit, since a later launch may need what it writes.
        let mut each = 0;
        for number in 0..clusters {
            self.cluster(number)?;
            each = (self.effort() - start) / (number + 1);
            if number + 1 == clusters {
                return Ok(());
            } else if each.saturating_mul(clusters) > effort {
                break;
            }
        }
        if each < effort / self.fewest_clusters {
            // A corner of the grid often has less to do than its middle.
            let before = self.effort();
            self.cluster(self.middle())?;
            each = each.max(self.effort() - before);
        } else if each > effort / 2 {
            self.common.viewers.profiler().start_patch(0, false);
            return Ok(());
        }
        self.common.viewers.profiler().start_again();
        self.patches(effort, effort / each)
    }

    fn middle(&self) -> u64 {
        let [x, y, z] = self.grid.shape.grid_in_clusters().map(u64::from);
        x / 2 + x * (y / 2 + y * (z / 2))
    }

    /// `affordable` is how many clusters the effort is enough for.
    fn patches(&mut self, effort: u64, affordable: u64) -> Result<(), Setback> {
        let (clusters, ends_at) = (self.grid.shape.clusters, self.effort() + effort);
        let length = (affordable / 1024).clamp(1, 8).min(clusters);
        let [across, down, _] = self.grid.shape.grid_in_clusters().map(u64::from);
        let near = (0..=(affordable / 32).clamp(4, 8)).map(|power| 1 << power);
        let mut distances: Vec<u64> = near.chain([across, across * down]).collect();
        let is_warm = affordable >= 2 * distances.len() as u64;
        distances.retain(|_| is_warm);
        // The first patches try every distance, and the rest keep those at which data was shared.
        let trials = if affordable < 256 { 1 } else { 4 };
        for patch in 1..=MOST_PATCHES {
            let place = (f64::from(patch) * GOLDEN_RATIO).fract();
            let first = (place * (clusters - length + 1) as f64) as u64;
            let counted = first..first + length;
            let earlier =
                |&distance: &u64| counted.clone().filter_map(move |n| n.checked_sub(distance));
            let numbers: BTreeSet<u64> =
                distances.iter().flat_map(earlier).chain(counted.clone()).collect();
            self.common.viewers.profiler().start_patch(first, is_warm);
            numbers.into_iter().try_for_each(|number| self.cluster(number))?;
            if self.effort() > ends_at {
                break;
            } else if patch == trials {
                let profiler = self.common.viewers.profiler();
                distances.retain(|&distance| profiler.found_sharing(distance, length));
            }
        }
        Ok(())
    }

    fn cluster(&mut self, number: u64) -> Result<(), Setback> {
        let (grid, start) = (self.grid, self.effort());
        let mut scheduler = Scheduler::new(None, grid.shape.clusters, 1).in_lockstep();
        self.resident.start(&mut self.common.dictionary, grid, number);
        self.common.starting(grid, &self.resident);
        while !self.resident.is_empty() {
            turn::round(grid, self.common, &mut self.resident, &mut scheduler)
                .map_err(Setback::Stopped)?;
            scheduler.end_round(std::mem::take(&mut self.common.activity));
            let stuck = turn::find_stuck(grid, self.common, from_ref(&self.resident));
            if scheduler.is_stalled() || stuck.map_err(Setback::Stopped)?.is_some() {
                return Err(Setback::Waits);
            } else if self.effort() - start > self.most_effort {
                return Err(Setback::TooLong);
            }
        }
        Ok(())
    }

    fn effort(&mut self) -> u64 {
        self.common.viewers.profiler().effort()
    }
}
