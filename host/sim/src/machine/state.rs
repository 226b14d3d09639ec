//! All that changes during a launch, by who owns it: the launch, a cluster or a warp.

use super::barrier::Barriers;
use super::mbarrier::Mbarriers;
use super::skipping::Skipper;
use crate::alu::Row;
use crate::checks::hangs::Watchdog;
use crate::checks::types::Routes;
use crate::checks::{FaultLog, Knowledge, Neighbours, StampFormat, Storage, Suspects, Timeline};
use crate::lanes::Lanes;
use crate::memory::Region;
use crate::report::Memory;
use crate::scheduler::Activity;
use crate::settings::{Settings, ShowProgress};
use crate::threads::{Alive, Grid, Paths, Seat, Stacks};
use crate::views::Viewers;

/// Warp instructions between two calls of [`ShowProgress`].
const PROGRESS_INTERVAL: u64 = 1 << 18;

/// What all of a launch's clusters share, or all of a worker's.
pub struct Common<'a> {
    pub global: &'a mut Storage,
    pub viewers: &'a mut Viewers,
    pub log: FaultLog,
    pub routes: Routes,
    pub printed: String,
    pub watchdog: Watchdog,
    pub activity: Activity,
    pub skipper: Option<Skipper>,
    /// With the count of instructions when it was last called.
    progress: Option<(ShowProgress, u64)>,
}

impl<'a> Common<'a> {
    pub fn new(
        grid: &Grid,
        global: &'a mut Storage,
        viewers: &'a mut Viewers,
        settings: &Settings,
    ) -> Self {
        let typed = if settings.checks_types { grid.program.code.len() } else { 0 };
        let (routes, watchdog) = (Routes::for_instructions(typed), Watchdog::new(settings.budget));
        let progress = settings.show_progress.clone().map(|show| (show, 0));
        let (log, printed, activity, skipper) = Default::default();
        Self { global, viewers, log, routes, printed, watchdog, activity, skipper, progress }
    }

    pub fn starting(&mut self, grid: &Grid, room: &Room) {
        let seat = &room.warps[0].seat;
        self.skipper.iter_mut().for_each(|skipper| skipper.start(seat.room));
        self.viewers.each(|viewer| viewer.starting(grid, seat.cluster, self.global));
        self.viewers.each(|viewer| viewer.entering(grid, seat));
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
    pub alive: Alive,
    pub timeline: Timeline,
    pub barriers: Barriers,
    pub mbarriers: Mbarriers,
    pub neighbours: Neighbours,
}

impl Cluster {
    /// How often its own barrier or an mbarrier has completed.
    pub fn events(&self) -> u64 {
        self.barriers.of_cluster_completed() + self.mbarriers.completions
    }
}

#[derive(Default)]
pub struct Warp {
    pub seat: Seat,
    pub paths: Paths,
    pub registers: Vec<Row>,
    pub stacks: Stacks,
    pub suspects: Suspects,
    pub knowledge: Knowledge,
    /// How many of its turns ended only because time was up.
    pub long_turns: u32,
}

/// Room for one cluster to run in. The next finds its shared memory as this one left it, as on a GPU.
pub struct Room {
    pub cluster: Cluster,
    pub warps: Vec<Warp>,
    /// In how many rounds it has spun on global memory, since any cluster last got anywhere.
    pub spins: u32,
}

impl Room {
    pub fn new(grid: &Grid, room: usize, stamps: StampFormat) -> Self {
        let (mut shared, mut warps) = (Storage::default(), Vec::new());
        let warps_per_block = grid.shape.warps_per_block;
        for rank in 0..grid.shape.blocks_per_cluster {
            for (array, bytes) in grid.kernel.shared.iter().zip(grid.shared_bytes()) {
                let region = Region::poisoned(&array.name, Memory::Shared, bytes);
                shared.regions.add(Region { start: array.start, ..region });
            }
            for warp_in_block in 0..warps_per_block {
                let seat = Seat { room, rank, warp: warps.len(), warp_in_block, ..Seat::default() };
                let registers = vec![[0; 32]; grid.program.routines[grid.program.entry].registers];
                warps.push(Warp { seat, registers, ..Warp::default() });
            }
        }
        let alive = Alive { warps: vec![Lanes::NONE; warps.len()], warps_per_block };
        let (timeline, (barriers, mbarriers, neighbours)) =
            (Timeline::new(stamps), Default::default());
        let cluster = Cluster { shared, alive, timeline, barriers, mbarriers, neighbours };
        Self { cluster, warps, spins: 0 }
    }

    pub fn start(&mut self, grid: &Grid, number: u64) {
        let cluster = &mut self.cluster;
        cluster.shared.forget_accesses();
        (0..cluster.shared.regions.len()).for_each(|index| cluster.shared.mark_unwritten(index));
        cluster.timeline = Timeline::new(cluster.timeline.stamps);
        (cluster.barriers, cluster.mbarriers, cluster.neighbours, self.spins) = Default::default();
        for warp in &mut self.warps {
            (warp.seat.cluster, warp.seat.block) =
                (number, grid.shape.block_at(number, warp.seat.rank));
            let lanes = Lanes::below(grid.shape.threads_per_block - 32 * warp.seat.warp_in_block);
            cluster.alive.warps[warp.seat.warp] = lanes;
            warp.paths.start(lanes, grid.program);
            warp.stacks.forget_from(Lanes::ALL, 0);
            // An undefined register may be copied about, so it must not tell which cluster ran before.
            warp.registers.fill([0; 32]);
            warp.long_turns = 0;
            warp.suspects.forget();
            warp.suspects.enter(&grid.program.routines[grid.program.entry], 0, lanes);
            warp.knowledge.forget();
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.cluster.alive.warps.iter().any(|lanes| lanes.any())
    }
}
