//! All that changes during a launch, by who owns it: the launch, a cluster or a [`Warp`].

use std::rc::Rc;

use super::barrier::Barriers;
use super::mbarrier::Mbarriers;
use super::shortcuts::InlineCache;
use super::skipping::Skipper;
use super::warp::Warp;
use crate::checks::numerics::Nans;
use crate::checks::taint::results::Results;
use crate::checks::types::Routes;
use crate::checks::{EpochFormat, FaultLog, InFlight, Neighbours, Storage, Timeline, Watchdog};
use crate::deltas::{Dictionary, UNIFORM};
use crate::error::{Error, Step, Stop};
use crate::lanes::Lanes;
use crate::memory::Region;
use crate::report::Memory;
use crate::scheduler::Activity;
use crate::settings::{Settings, ShowProgress};
use crate::threads::{Alive, Grid, Registers, WarpIds};
use crate::views::Viewers;

/// Warp instructions between two calls of [`ShowProgress`].
const PROGRESS_INTERVAL: u64 = 1 << 18;

const FIRST_ROOM: usize = 16 << 20;

/// What all of a launch's clusters share, or all of a worker's.
pub struct Common<'a> {
    pub global: &'a mut Storage,
    pub viewers: &'a mut Viewers,
    pub log: FaultLog,
    pub routes: Routes,
    pub results: Results,
    /// For each instruction.
    pub caches: Vec<InlineCache>,
    pub dictionary: Dictionary,
    pub is_thorough: bool,
    pub printed: String,
    pub watchdog: Watchdog,
    pub activity: Activity,
    /// Whether a warp's lanes each get a turn, even those that would wait for the rest to catch up.
    pub is_fair: bool,
    pub skipper: Option<Skipper>,
    /// With the count of instructions when it was last called.
    progress: Option<(ShowProgress, u64)>,
    /// How much of the host's memory the checks may take before it is asked for more.
    room: usize,
}

impl<'a> Common<'a> {
    pub fn new(
        grid: &Grid,
        global: &'a mut Storage,
        viewers: &'a mut Viewers,
        settings: &Settings,
    ) -> Self {
        let typed = if settings.is_thorough { grid.program.code.len() } else { 0 };
        let (routes, watchdog) = (
            Routes::for_instructions(typed),
            Watchdog::new(settings.budget, settings.pace.clone()),
        );
        let progress = settings.show_progress.clone().map(|show| (show, 0));
        let (log, printed, activity, is_fair, skipper) = Default::default();
        let (results, is_thorough) =
            (Results::for_instructions(grid.program.code.len()), settings.is_thorough);
        Self {
            global,
            viewers,
            log,
            routes,
            results,
            caches: grid.layout.code.iter().map(InlineCache::new).collect(),
            dictionary: Dictionary::default(),
            is_thorough,
            printed,
            watchdog,
            activity,
            is_fair,
            skipper,
            progress,
            room: FIRST_ROOM,
        }
    }

    pub fn starting(&mut self, grid: &Grid, resident: &ResidentCluster) {
        let ids = &resident.warps[0].ids;
        self.skipper.iter_mut().for_each(|skipper| skipper.start(ids.resident));
        self.viewers.each(|viewer| viewer.starting(grid, ids.cluster, self.global));
        self.viewers.each(|viewer| viewer.entering(grid, ids));
    }

    /// Between rounds. Tables grow by doubling, so it asks for as much again as they take.
    pub fn check_room(&mut self, settings: &Settings) -> Step {
        let [taken, _] = self.global.bytes();
        if let Some(check) = settings.check_memory.filter(|_| taken > self.room) {
            check(taken).map_err(|why| {
                Stop::Error(Error::OutOfMemory(format!(
                    "the checks of this launch do not fit: {why}"
                )))
            })?;
            self.room = taken + taken / 4;
        }
        Ok(())
    }

    pub fn show_progress(&mut self, grid: &Grid, finished_blocks: u64) {
        if let Some((show, shown_at)) = &mut self.progress
            && self.watchdog.executed - *shown_at > PROGRESS_INTERVAL
        {
            *shown_at = self.watchdog.executed;
            show(finished_blocks, grid.shape.blocks());
        }
    }
}

/// What a cluster's warps share.
pub struct Cluster {
    pub shared: Storage,
    pub registers: Registers,
    pub alive: Alive,
    pub timeline: Timeline,
    pub barriers: Barriers,
    pub mbarriers: Mbarriers,
    pub neighbours: Neighbours,
    pub nans: Nans,
}

impl Cluster {
    /// How often its own barrier or an mbarrier has completed.
    pub fn events(&self) -> u64 {
        self.barriers.of_cluster_completed() + self.mbarriers.completions
    }
}

/// A cluster that is running. The one that takes its place finds its shared memory as this one left it, as on a GPU.
pub struct ResidentCluster {
    pub cluster: Cluster,
    pub warps: Vec<Warp>,
}

impl ResidentCluster {
    pub fn new(
        dictionary: &mut Dictionary,
        grid: &Grid,
        resident: usize,
        epochs: EpochFormat,
    ) -> Self {
        let (mut shared, mut warps) = (Storage::default(), Vec::new());
        let warps_per_block = grid.shape.warps_per_block;
        for rank in 0..grid.shape.blocks_per_cluster {
            for (array, bytes) in grid.kernel.shared.iter().zip(grid.shared_bytes()) {
                let region = Region::poisoned(&array.name, Memory::Shared, bytes);
                shared.regions.add(Region { start: array.start, ..region });
            }
            for warp_in_block in 0..warps_per_block {
                let ids = WarpIds {
                    resident,
                    rank,
                    warp: warps.len(),
                    warp_in_block,
                    ..WarpIds::default()
                };
                let position = grid.thread_positions[warp_in_block]
                    .map(|it| dictionary.compress_words(&it, UNIFORM));
                warps.push(Warp { ids, position, ..Warp::default() });
            }
        }
        let alive = Alive { warps: vec![Lanes::NONE; warps.len()], warps_per_block };
        let (timeline, (barriers, mbarriers, neighbours, nans)) =
            (Timeline::new(epochs), Default::default());
        let registers = Registers::new(dictionary, grid, warps.len());
        let cluster =
            Cluster { shared, registers, alive, timeline, barriers, mbarriers, neighbours, nans };
        Self { cluster, warps }
    }

    pub fn start(&mut self, dictionary: &mut Dictionary, grid: &Grid, number: u64) {
        let cluster = &mut self.cluster;
        cluster.shared.forget_accesses();
        (0..cluster.shared.regions.len()).for_each(|index| cluster.shared.mark_unwritten(index));
        cluster.timeline = Timeline::new(cluster.timeline.epochs);
        (cluster.barriers, cluster.mbarriers, cluster.neighbours, cluster.nans) =
            Default::default();
        let (nothing, mut block) = (Rc::default(), None);
        for warp in &mut self.warps {
            let rank = warp.ids.rank;
            block = block.filter(|&(of, _)| of == rank);
            warp.ids.block =
                block.get_or_insert_with(|| (rank, grid.shape.block_at(number, rank))).1;
            warp.ids.cluster = number;
            let lanes = Lanes::below(grid.shape.threads_per_block - 32 * warp.ids.warp_in_block);
            cluster.alive.warps[warp.ids.warp] = lanes;
            warp.paths.start(lanes, grid.program);
            warp.stacks.forget_from(Lanes::ALL, 0);
            // An undefined register may be copied about, so it must not tell which cluster ran before.
            cluster.registers.enter(
                dictionary,
                grid.layout,
                warp.ids.warp,
                &warp.paths.running.frame,
                lanes,
            );
            warp.in_flight = InFlight::default();
            warp.taint.forget();
            warp.taint.enter(&grid.program.routines[grid.program.entry], 0, lanes);
            warp.knowledge.forget(&nothing);
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.cluster.alive.warps.iter().any(|lanes| lanes.any())
    }
}
