//! Watches a run, and tallies what each instruction asks of the hardware.

mod memory;

use rustc_hash::FxHashMap;
use warplab_ptx::syntax::Space;
use warplab_ptx::{Location, ValidLaunch};
use warplab_sim::profiling::Profiler as _;
use warplab_sim::profiling::instruction::{AsyncOp, Collective, Engine, Op, Pc, Program, Strength};
use warplab_sim::profiling::{Access, Event, Grid, Meter, RegionId, Request, Viewer, WarpIds};
use warplab_sim::{Action, Memory};

use crate::atomics::HotSpots;
use crate::bill::Bill;
use crate::caches::{Coverage, L1, L2, Touch};
use crate::clocks::{Clock, Moment};
use crate::counting::Counting;
use crate::h100;
use crate::launch::Launched;
use crate::prices::{self, Price};
use crate::report::{Counters, Estimate};
use crate::tally::Tally;
use crate::units::Unit;
use crate::walks::Walks;

#[derive(Default)]
pub struct Profiler {
    effort: u64,
    counting: Option<Counting>,
    is_rough: bool,
    prices: Vec<Price>,
    launch: Launched,
    seen: Seen,
    bill: Bill,
    touches: Vec<Touch>,
}

/// All that has been learnt of the running launch.
#[derive(Default)]
struct Seen {
    tallies: Vec<Tally>,
    /// Where each instruction's is. One in a library has a tally for each call.
    numbers: Vec<Option<u32>>,
    called: FxHashMap<(Pc, Pc), u32>,
    /// By resident cluster.
    clusters: Vec<Cluster>,
    l2: L2,
    hot_spots: HotSpots,
    patches: Option<u32>,
    /// The clusters before this one only warm the cache.
    first_counted: u64,
    /// Of the blocks that were counted: how many, and their cycles in all and at most.
    blocks: f64,
    latency: f64,
    longest: f64,
    has_skipped: bool,
    is_cold: bool,
    step: Step,
}

/// The instruction in hand.
#[derive(Clone, Copy, Default)]
struct Step {
    tally: u32,
    start: Moment,
    /// Of a bulk load: the mbarrier that it completes on, and how many blocks it has gone to.
    mbarrier: Option<(RegionId, i64)>,
    copies: u32,
}

#[derive(Default)]
struct Cluster {
    blocks: Vec<Block>,
    warps: Vec<Warp>,
    /// What it has brought into L2.
    fetched: f64,
    /// When the last to arrive at each did.
    mbarriers: FxHashMap<(RegionId, i64), Moment>,
}

#[derive(Default)]
struct Block {
    position: [u32; 3],
    l1: L1,
    /// When the last warp came to a barrier, and when the last barrier let them go.
    gathered: f64,
    released: f64,
    /// When TMA is free.
    engine: f64,
    /// The warps that have looped on an atomic at each address of shared memory, a bit for each.
    rivals: FxHashMap<(RegionId, i64), u32>,
}

#[derive(Default)]
struct Warp {
    clock: Clock,
    is_at_barrier: bool,
    /// Of loops that ptxas unrolls.
    passes: u32,
    /// How many branches, barriers and stores it has passed. No load can be moved past one.
    burst: u32,
    walks: Walks,
    /// For how many runs each of its instructions stands.
    weight: f64,
    /// Its cycles, with the passes that were skipped.
    cycles: f64,
    /// What it has brought into L1 and L2.
    intake: [f64; 2],
    /// For each loop whose passes are being weighed, the factor, and the intake when that began.
    weighed: Vec<(f64, [f64; 2])>,
}

impl Profiler {
    pub fn counting(is_rough: bool) -> Self {
        Self { counting: Some(Counting::default()), is_rough, ..Self::default() }
    }

    pub fn total(self) -> (Estimate, Option<Counters>) {
        let estimate = self.bill.total();
        let counters = self.counting.map(|counting| counting.total(&estimate));
        (estimate, counters)
    }
}

impl warplab_sim::profiling::Profiler for Profiler {
    fn wants_counts(&self) -> bool {
        self.counting.is_some()
    }

    fn counted(&mut self, program: &Program, meter: Meter) {
        self.counting.get_or_insert_default().add(program, meter);
    }

    fn is_rough(&self) -> bool {
        self.is_rough
    }

    fn effort(&self) -> u64 {
        self.effort
    }

    fn start_again(&mut self) {
        let numbers = vec![None; self.prices.len()];
        self.seen = Seen { numbers, ..Seen::default() };
        self.seen.l2.in_flight = self.launch.clusters_at_once();
    }

    fn start_patch(&mut self, first_counted: u64, is_warm: bool) {
        self.seen.is_cold |= !is_warm;
        self.seen.l2.forget_lines();
        self.seen.first_counted = first_counted;
        *self.seen.patches.get_or_insert(0) += 1;
    }

    fn found_sharing(&self, distance: u64, length: u64) -> bool {
        self.seen.l2.sharing.iter().any(|apart| apart.abs_diff(distance) < length)
    }

    fn weigh(&mut self, ids: &WarpIds, factor: f64) {
        let warp = &mut self.seen.clusters[ids.resident].warps[ids.warp];
        warp.weighed.push((factor, warp.intake));
        warp.weight *= factor;
        self.seen.has_skipped = true;
    }

    /// The passes that were skipped would have filled the caches too.
    fn stop_weighing(&mut self, ids: &WarpIds) {
        let Cluster { blocks, warps, fetched, .. } = &mut self.seen.clusters[ids.resident];
        let warp = &mut warps[ids.warp];
        let Some((factor, before)) = warp.weighed.pop() else { return };
        warp.weight /= factor;
        for (level, all) in [&mut blocks[ids.rank].l1.filled, fetched].into_iter().enumerate() {
            let skipped = (warp.intake[level] - before[level]) * (factor - 1.0);
            warp.intake[level] += skipped;
            *all += skipped;
        }
    }
}

impl Seen {
    fn coverage(&self, launch: &Launched) -> Coverage {
        let scale = launch.blocks / self.blocks.max(1.0);
        // Clusters that are too long to run several of are taken to be tiles of a square.
        let unseen_sharers = if self.is_cold { launch.clusters_at_once().sqrt() } else { 1.0 };
        Coverage {
            scale,
            patches: self.patches,
            unseen_sharers,
            is_whole: scale == 1.0 && !self.has_skipped,
        }
    }

    fn tally_of(&mut self, event: &Event, price: &Price) -> u32 {
        let (pc, site) = (event.at.path.pc, event.at.site());
        let new = || {
            let location = Location { line: event.line(), column: 0, ..event.location.clone() };
            self.tallies.push(Tally::new(location, price));
            self.tallies.len() as u32 - 1
        };
        match pc == site {
            true => *self.numbers[pc as usize].get_or_insert_with(new),
            false => *self.called.entry((pc, site)).or_insert_with(new),
        }
    }

    /// The running warp, and the tally of its instruction.
    fn parts(&mut self, ids: &WarpIds) -> (&mut Warp, &mut Tally) {
        (
            &mut self.clusters[ids.resident].warps[ids.warp],
            &mut self.tallies[self.step.tally as usize],
        )
    }

    /// Moves a warp's clock on to a moment, and puts the wait down to its cause.
    fn wait(&mut self, ids: &WarpIds, Moment { at, cause }: Moment) {
        let warp = &mut self.clusters[ids.resident].warps[ids.warp];
        let cycles = (at - warp.clock.now).max(0.0);
        warp.clock.now += cycles;
        warp.cycles += cycles * warp.weight;
        self.tallies[cause.unwrap_or(self.step.tally) as usize].load[Unit::Latency] +=
            cycles * warp.weight;
    }

    /// Adds to the load on a unit, for which the warp has to stay.
    fn occupy(&mut self, ids: &WarpIds, unit: Unit, cycles: f64) {
        let (warp, tally) = self.parts(ids);
        tally.load[unit] += cycles * warp.weight;
        let at = warp.clock.now + cycles;
        self.wait(ids, Moment { at, cause: None });
    }

    /// Says when the access in hand is over.
    fn complete(&mut self, event: &Event, latency: f64) {
        let done = Moment { at: self.step.start.at + latency, cause: Some(self.step.tally) };
        let clock = &mut self.parts(event.at.ids).0.clock;
        match event.instruction.op {
            Op::Async(AsyncOp::Copy { .. }) => {
                *clock.engine(Engine::Copy) = clock.engine(Engine::Copy).or_later(done)
            }
            _ => clock.set_ready(event.at.path.frame.registers, &event.instruction.outputs, done),
        }
    }
}

impl Viewer for Profiler {
    fn preparing(&mut self, grid: &Grid, launch: &ValidLaunch) {
        self.prices = prices::of_each(grid.program);
        self.launch = Launched::new(grid, launch);
        self.start_again();
    }

    fn entering(&mut self, grid: &Grid, ids: &WarpIds) {
        let (shape, clusters) = (&grid.shape, &mut self.seen.clusters);
        let weight = f64::from(u8::from(ids.cluster >= self.seen.first_counted));
        let block =
            |rank| Block { position: shape.block_at(ids.cluster, rank), ..Block::default() };
        let warps = (0..shape.blocks_per_cluster * shape.warps_per_block)
            .map(|_| Warp { weight, ..Warp::default() });
        clusters.resize_with(clusters.len().max(ids.resident + 1), Cluster::default);
        let blocks = (0..shape.blocks_per_cluster).map(block).collect();
        clusters[ids.resident] = Cluster { blocks, warps: warps.collect(), ..Cluster::default() };
        self.effort += 8 * shape.warps_per_block as u64;
    }

    fn instruction(&mut self, event: &Event) {
        let (seen, ids, it) = (&mut self.seen, event.at.ids, event.instruction);
        let (mut price, base) =
            (self.prices[event.at.path.pc as usize], event.at.path.frame.registers);
        let number = seen.tally_of(event, &price);
        self.effort += 1;
        let Cluster { blocks, warps, .. } = &mut seen.clusters[ids.resident];
        let (block, warp, tally) =
            (&mut blocks[ids.rank], &mut warps[ids.warp], &mut seen.tallies[number as usize]);
        if std::mem::take(&mut warp.is_at_barrier) {
            warp.cycles += (block.released - warp.clock.now).max(0.0) * warp.weight;
            warp.clock.now = warp.clock.now.max(block.released);
            warp.clock.raise_floor();
        }

        if price.is_unrolled {
            warp.passes += u32::from(event.lanes.any());
            if !warp.passes.is_multiple_of(prices::UNROLLING) {
                price = Price::default();
            }
        }
        let multiply_adds = event.multiply_adds() as f64;
        let clock = &mut warp.clock;
        let mut start =
            clock.operands_ready(base, it.inputs.iter().copied().chain(it.guard.map(|it| it.0)));
        match it.op {
            Op::Memory(op) if op.strength != Strength::Noncoherent => {
                let stored = &mut clock.stores
                    [usize::from(matches!(op.space, Space::Shared | Space::Local))];
                start = start.or_later(*stored);
                if op.action != Action::Read && op.space != Space::Parameter {
                    *stored = start;
                }
            }
            Op::Collective(Collective::Mma { product, .. }) => {
                price = prices::of_product(product, multiply_adds, false)
            }
            Op::Collective(Collective::Wgmma(wgmma)) => {
                price = prices::of_product(wgmma.product, multiply_adds, true);
                let busy = clock.engine(Engine::Tensor).at.max(clock.now + price.latency);
                *clock.engine(Engine::Tensor) =
                    Moment { at: busy + price.interval(), cause: Some(number) };
                tally.load[Unit::Tensor] += std::mem::take(&mut price.cycles) * warp.weight;
                price.latency = 0.0;
            }
            Op::Async(AsyncOp::Commit(engine)) => clock.commit(engine),
            Op::Async(AsyncOp::Wait(engine, may_remain)) => {
                (start, price.is_fence) =
                    (start.or_later(clock.groups_done(engine, may_remain)), true)
            }
            _ => {}
        }
        let cause = if price.latency > h100::SPECIAL.latency { Some(number) } else { start.cause };
        clock.set_ready(base, &it.outputs, Moment { at: start.at + price.latency, cause });
        tally.add(event, &price, multiply_adds, warp.weight);
        seen.step = Step { tally: number, start, ..Step::default() };

        let interval = match price.is_fence {
            true => price.latency * if event.lanes.any() { 1.0 } else { 0.5 },
            false => price.interval(),
        };
        let next = Moment {
            at: clock.now.max(start.at) + interval,
            cause: start.cause.filter(|_| start.at > clock.now),
        };
        seen.wait(ids, next);
        let Cluster { blocks, warps, .. } = &mut seen.clusters[ids.resident];
        let (block, warp) = (&mut blocks[ids.rank], &mut warps[ids.warp]);
        if price.is_fence {
            warp.burst += 1;
            warp.clock.raise_floor();
        }
        if let Op::Barrier(op) = it.op {
            (block.gathered, warp.is_at_barrier) = (block.gathered.max(warp.clock.now), op.waits);
        }
    }

    fn barrier_passed(&mut self, position: [u32; 3], _: &Location) {
        let queue = self.launch.warps_in_step() * h100::BARRIER.cycles;
        let blocks = self.seen.clusters.iter_mut().flat_map(|cluster| &mut cluster.blocks);
        blocks
            .filter(|block| block.position == position)
            .for_each(|it| it.released = it.gathered + queue);
    }

    fn reached_stack(&mut self, event: &Event, request: &Request) {
        if event.instruction.is_to_variables() {
            self.in_local(event, request);
        }
    }

    fn accessed(&mut self, event: &Event, access: &Access) {
        let is_free = self.prices[event.at.path.pc as usize].slots == 0.0;
        self.effort += 4;
        match (access.region.memory, access.id) {
            _ if is_free || !(event.lanes - access.refused).any() => {}
            (Memory::Global, RegionId::Global(array)) => self.in_global(event, access, array),
            (Memory::Shared, _) => self.in_shared(event, access),
            _ => self.in_constant(event, access),
        }
    }

    fn block_finished(&mut self, ids: &WarpIds) {
        let seen = &mut self.seen;
        if ids.cluster >= seen.first_counted {
            let Cluster { warps, blocks, .. } = &seen.clusters[ids.resident];
            let own = warps.chunks(warps.len() / blocks.len()).nth(ids.rank).into_iter().flatten();
            let cycles = own.map(|warp| warp.cycles).fold(0.0, f64::max);
            (seen.blocks, seen.latency, seen.longest) =
                (seen.blocks + 1.0, seen.latency + cycles, seen.longest.max(cycles));
            seen.l2.cluster_finished(
                seen.coverage(&self.launch),
                self.launch.blocks / self.launch.blocks_per_cluster,
            );
        }
    }

    fn launched(&mut self, _: &Grid, _: &[Option<usize>]) {
        let coverage = self.seen.coverage(&self.launch);
        let Seen { mut tallies, l2, hot_spots, latency, longest, .. } =
            std::mem::take(&mut self.seen);
        let waits: f64 = tallies.iter().map(|tally| tally.load[Unit::Latency]).sum();
        for tally in &mut tallies {
            tally.load[Unit::Latency] *= latency / waits.max(1.0);
            tally.scale_up(coverage, &l2);
        }
        if let Some((cycles, tally)) = hot_spots.busiest(coverage) {
            tallies[tally as usize].load[Unit::HotSpot] = cycles;
        }
        self.bill.add(&self.launch, &tallies, longest, !coverage.is_whole);
    }
}
