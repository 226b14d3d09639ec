//! Runs a launch: clusters of blocks, their warps, and the instructions of each.
//!
//! One cluster runs at a time, its warps taking turns, so a grid of any size needs the memory of
//! one. More are started only when those running seem to wait for them. Nothing depends on the
//! clock or on chance, so a run is the same every time.

mod access;
mod barrier;
mod calls;
pub mod clock;
mod collective;
mod copies;
mod core;
mod link;
mod local;
mod mbarrier;
mod memory;
mod ordering;
mod printf;
mod reports;
pub mod shape;
mod shortcut;
mod suspects;
mod tensor_cores;
mod turn;
mod warp;

use std::rc::Rc;

pub use copies::TensorMap;
pub use memory::{BufferInfo, Region, bytes_from, little_endian};
use rustc_hash::FxHashMap;

use self::barrier::Barrier;
use self::clock::{Clock, Time};
use self::link::SharedLayout;
use self::mbarrier::Mbarrier;
use self::shape::Shape;
use self::warp::Warp;
use crate::alu::Row;
use crate::device::State;
use crate::error::{Error, Result};
use crate::lanes::Lanes;
use crate::observers::StampFormat;
use crate::ptx::Program;
use crate::ptx::instruction::{Collective, MemoryOp, Op};
use crate::{Entry, Launch, MAX_SHARED_BYTES, MULTIPROCESSORS, Memory};

/// After this many rounds of spinning in which nothing changed, more clusters are started.
const PATIENCE: u32 = 8;

/// Why a launch ends early.
enum Stop {
    /// One that leaves nothing sensible to run. It is among the findings.
    Fault,
    Error(Error),
}

type Step<T = ()> = std::result::Result<T, Stop>;

/// What all of a launch's clusters share.
struct Run<'a> {
    program: &'a Program,
    shape: &'a Shape,
    shared: &'a [SharedLayout],
    dynamic_shared_bytes: u32,
    state: &'a mut State,
    stamps: StampFormat,
    /// Whether threads can synchronise in any way but all of a block at once.
    fine_ordering: bool,
    /// x, y and z of each warp's threads.
    thread_positions: Vec<[Row; 3]>,
    nothing_known: Rc<Clock>,
    /// Warp instructions so far, and how many there were when a block last finished.
    executed: u64,
    last_finish: u64,
    finished_blocks: u64,
    /// The outermost loop seen going round since the budget ran out.
    endless: Option<turn::Loop>,
    /// Whether, in this round, a thread spun on global memory, and whether one did what might end that.
    spun: bool,
    signalled: bool,
}

/// What a cluster's warps share.
#[derive(Default)]
struct Cluster {
    number: u64,
    now: Time,
    blocks: Vec<Block>,
    /// For each warp, the threads that have not exited.
    alive: Vec<Lanes>,
    barrier: Barrier,
    /// By region and offset.
    mbarriers: FxHashMap<(usize, i64), Mbarrier>,
    /// How often a barrier or an mbarrier has completed.
    events: u64,
    /// When each thread last ran `fence.proxy.async`. Empty until one does.
    proxy_fences: Vec<Time>,
}

#[derive(Default)]
struct Block {
    position: [u32; 3],
    /// Its shared arrays are this region and those after it.
    first_region: usize,
    barriers: Vec<Barrier>,
    mbarriers: usize,
}

/// A cluster with its warps, apart so that a warp and the cluster can be borrowed together.
type Resident = (Cluster, Vec<Warp>);

pub fn launch(launch: &Launch, entry: &Entry, state: &mut State) -> Result<()> {
    let (program, shared) = link::link(launch, entry, state)?;
    let has_engines = program.has(|op| {
        matches!(op, Op::Async(_) | Op::Mbarrier(_) | Op::Collective(Collective::Wgmma(_)))
    });
    let shape = Shape::new(launch, entry, has_engines)?;
    let fine_ordering = has_engines
        || program.has(|op| match op {
            Op::Barrier(barrier) => barrier.counted,
            Op::Memory(MemoryOp { release, .. }) => *release,
            _ => matches!(op, Op::Fence(_) | Op::ClusterWait | Op::Collective(Collective::Sync)),
        });
    let along = |warp: usize, axis: usize| {
        std::array::from_fn(|lane| {
            shape::position((32 * warp + lane) as u64, shape.block)[axis].into()
        })
    };
    let mut run = Run {
        program: &program,
        shape: &shape,
        shared: &shared,
        dynamic_shared_bytes: launch.dynamic_shared_bytes,
        state,
        stamps: StampFormat::new(&shape, program.code.len())?,
        fine_ordering,
        thread_positions: (0..shape.warps_per_block)
            .map(|warp| [0, 1, 2].map(|axis| along(warp, axis)))
            .collect(),
        nothing_known: Rc::default(),
        executed: 0,
        last_finish: 0,
        finished_blocks: 0,
        endless: None,
        spun: false,
        signalled: false,
    };
    let ending = run.all_clusters();
    for region in &mut state.regions {
        region.forget_accesses();
        if region.memory == Memory::Shared {
            region.bytes = Vec::new();
        }
    }
    match ending {
        Err(Stop::Error(error)) => Err(error),
        Ok(()) | Err(Stop::Fault) => Ok(()),
    }
}

impl Run<'_> {
    fn all_clusters(&mut self) -> Step {
        let (mut running, mut spare) = (Vec::<Resident>::new(), Vec::new());
        let mut waiting = 0..self.shape.clusters;
        let (mut stalled_rounds, mut reported_at) = (0, 0);
        loop {
            if running.is_empty() || stalled_rounds >= PATIENCE {
                let more =
                    running.len().clamp(1, self.capacity()).min(self.capacity() - running.len());
                for number in waiting.by_ref().take(more) {
                    let resident = spare.pop().unwrap_or_else(|| self.new_resident());
                    running.push(self.start(resident, number));
                }
                stalled_rounds = 0;
            }
            if running.is_empty() {
                return Ok(());
            }
            (self.spun, self.signalled) = (false, false);
            for (cluster, warps) in &mut running {
                self.round(cluster, warps)?;
            }
            stalled_rounds = if self.signalled { 0 } else { stalled_rounds + u32::from(self.spun) };
            spare.extend(
                running
                    .extract_if(.., |(cluster, _)| !cluster.alive.iter().any(|lanes| lanes.any())),
            );

            if let Some(progress) = &self.state.options.progress
                && self.executed - reported_at > 1 << 18
            {
                reported_at = self.executed;
                progress(self.finished_blocks, shape::volume(self.shape.grid));
            }
        }
    }

    /// How many clusters an H100 would run at once. A kernel that needs more hangs there too.
    fn capacity(&self) -> usize {
        let shared: usize = self.shared.iter().map(|array| array.bytes).sum();
        let by_memory = (MAX_SHARED_BYTES as usize + 1024) / (shared + 1024);
        let per_multiprocessor = by_memory.min(64 / self.shape.warps_per_block).min(32);
        per_multiprocessor * MULTIPROCESSORS as usize / self.shape.blocks_per_cluster
    }

    fn new_resident(&mut self) -> Resident {
        let (mut cluster, mut warps) = Resident::default();
        for rank in 0..self.shape.blocks_per_cluster {
            cluster
                .blocks
                .push(Block { first_region: self.state.regions.len(), ..Block::default() });
            for array in self.shared {
                let mut region = Region::uninitialised(&array.name, Memory::Shared, array.bytes);
                region.start = array.start;
                self.state.regions.push(region);
            }
            for _ in 0..self.shape.warps_per_block {
                warps.push(Warp { index: warps.len(), rank, ..Warp::default() });
            }
        }
        (cluster, warps)
    }

    fn start(&mut self, (old, mut warps): Resident, number: u64) -> Resident {
        let mut cluster = Cluster { number, now: 1, blocks: old.blocks, ..Cluster::default() };
        for (rank, block) in cluster.blocks.iter_mut().enumerate() {
            let position = self.shape.block_at(number, rank);
            *block = Block { position, first_region: block.first_region, ..Block::default() };
            self.state.regions[block.first_region..][..self.shared.len()]
                .iter_mut()
                .for_each(Region::reset);
        }
        for warp in &mut warps {
            let before = 32 * (warp.index % self.shape.warps_per_block);
            let lanes = Lanes::below(self.shape.threads_per_block - before);
            warp.start(lanes, self.program, &self.nothing_known);
            cluster.alive.push(lanes);
        }
        (cluster, warps)
    }

    /// Gives each of a cluster's warps a turn.
    fn round(&mut self, cluster: &mut Cluster, warps: &mut [Warp]) -> Step {
        let before = self.executed;
        for warp in warps.iter_mut().filter(|warp| !warp.paths.is_empty()) {
            core::Core { run: self, cluster, warp, path: Default::default() }.turn()?;
        }
        if self.executed == before {
            return Err(self.report_deadlock(cluster, warps));
        }
        if cluster.now > self.stamps.latest_time() {
            let cause = "the launch synchronises more often than the race check can number";
            return Err(Stop::Error(Error::Unsupported(cause.into())));
        }
        Ok(())
    }
}
