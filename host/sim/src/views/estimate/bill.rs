//! From what each instruction asked for to the time of each launch, and of each source line.

use std::collections::BTreeMap;

use warplab_ptx::{Location, Type};

use super::caches::{Coverage, L2, Traffic};
use super::prices::{self, Price};
use super::units::{Load, Spread, Strain, Unit};
use super::waste;
use crate::alu::Function;
use crate::h100::{self, CLOCK, MULTIPROCESSORS};
use crate::kernel::instruction::{Collective, Op, Wgmma};
use crate::report::{Action, Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};
use crate::threads::Grid;
use crate::views::viewer::Event;

pub const DRAM_BYTES_A_CYCLE: f64 = h100::DRAM_BANDWIDTH / CLOCK;

/// What one instruction has asked for, over all its runs.
pub struct Tally {
    pub location: Location,
    pub load: Load,
    pub runs: f64,
    pub lanes: f64,
    pub multiply_adds: f64,
    /// Its operations, and the cycles that one multiprocessor needs for them at the least.
    operations: [f64; 2],
    /// Its sectors or its wavefronts, and the fewest that could do.
    pub paid: f64,
    pub fewest: f64,
    /// By array.
    traffic: Vec<(usize, Traffic)>,
    /// What it does to each memory.
    pub global: Option<Action>,
    pub shared: Option<Action>,
    pub is_local: bool,
    pub is_division: bool,
}

impl Tally {
    pub fn new(location: Location, is_division: bool) -> Self {
        let (load, operations, traffic, global, shared, is_local) = Default::default();
        let [runs, lanes, multiply_adds, paid, fewest] = [0.0; 5];
        Self {
            location,
            load,
            runs,
            lanes,
            multiply_adds,
            operations,
            paid,
            fewest,
            traffic,
            global,
            shared,
            is_local,
            is_division,
        }
    }

    pub fn add(&mut self, event: &Event, price: &Price, multiply_adds: f64, weight: f64) {
        self.load[Unit::Issue] += price.slots / 4.0 * weight;
        self.load[price.pipe] += price.cycles * weight;
        self.multiply_adds += multiply_adds * weight;
        if !event.instruction.helper {
            self.runs += weight;
            self.lanes += event.lanes_at_work().len() as f64 * weight;
        }
        let (count, in_a_cycle) = match event.instruction.op {
            Op::Compute(operation, _) if operation.ty.is_float() => {
                let each = match operation.function {
                    Function::MultiplyAdd => 2,
                    Function::Add | Function::Subtract | Function::Multiply | Function::Divide => 1,
                    _ => return,
                };
                let pair = 1 + usize::from(matches!(operation.ty, Type::F16x2 | Type::Bf16x2));
                let pipe = if operation.ty == Type::F64 { h100::FP64 } else { h100::FP32 };
                ((each * pair * event.lanes.len()) as f64, pair as f64 * 64.0 / pipe.1)
            }
            Op::Collective(
                Collective::Mma { product, .. } | Collective::Wgmma(Wgmma { product, .. }),
            ) => (2.0 * multiply_adds, 2.0 * prices::peak_of(product)),
            _ => return,
        };
        self.operations[0] += count * weight;
        self.operations[1] += count / in_a_cycle * weight;
    }

    pub fn traffic_in(&mut self, array: usize) -> &mut Traffic {
        let known = self.traffic.iter().position(|it| it.0 == array).unwrap_or_else(|| {
            self.traffic.push((array, Traffic::default()));
            self.traffic.len() - 1
        });
        &mut self.traffic[known].1
    }

    /// Of global memory, counting each once for each block that uses it.
    pub fn distinct_bytes(&self) -> f64 {
        self.traffic.iter().map(|it| it.1.new_to_cluster).sum()
    }

    pub fn dram_bytes(&self) -> f64 {
        self.load[Unit::Dram] * DRAM_BYTES_A_CYCLE
    }

    pub fn count_passes(&mut self, paid: f64, fewest: f64, weight: f64) {
        self.paid += paid * weight;
        self.fewest += fewest * weight;
    }

    /// Some sectors of one line go between L1 and L2.
    pub fn cross_to_l2(&mut self, sectors: u8, action: Action, is_bulk: bool, weight: f64) {
        let cost =
            |[each, least]: [f64; 2]| (f64::from(sectors.count_ones()) * each).max(least) * weight;
        self.load[Unit::Port] += cost(h100::PORT);
        self.load[Unit::L2] += match action {
            Action::Read => cost(h100::L2[0]) * if is_bulk { h100::L2_FOR_TILES } else { 1.0 },
            // These have a unit of their own.
            Action::Atomic => 0.0,
            _ => cost(h100::L2[1]),
        };
    }

    /// From the sample to the whole launch. It also takes its part of its array's time in DRAM.
    pub fn scale_up(&mut self, coverage: Coverage, l2: &L2) {
        let Self { runs, lanes, multiply_adds, paid, fewest, operations: [count, least], .. } =
            self;
        for each in [runs, lanes, multiply_adds, paid, fewest, count, least] {
            *each *= coverage.scale;
        }
        self.load = self.load * coverage.scale;
        for (array, own) in &mut self.traffic {
            let (bytes, of_all) = l2.total(*array, self.global != Some(Action::Read), coverage);
            let blame = |it: Traffic| it.fresh + it.evicted + it.new_to_cluster / 1024.0;
            self.load[Unit::Dram] +=
                bytes / DRAM_BYTES_A_CYCLE * blame(*own) / blame(of_all).max(f64::MIN_POSITIVE);
            own.new_to_cluster *= coverage.scale;
        }
    }
}

/// How a launch lies on the GPU.
#[derive(Default)]
pub struct Launched {
    pub blocks: f64,
    pub blocks_per_cluster: f64,
    pub warps_per_block: f64,
    /// The share of those warps' lanes that have a thread.
    pub lanes_filled: f64,
    /// Whether it uses asynchronous copies or `wgmma`.
    pub has_engines: bool,
    /// On one multiprocessor.
    pub fit: f64,
    /// Of a multiprocessor's L1: all, and one block's part.
    pub l1_bytes: f64,
    pub l1_room: f64,
    /// Of all a block's threads.
    pub stack_bytes: f64,
    occupancy: Option<Occupancy>,
}

impl Launched {
    pub fn new(grid: &Grid, occupancy: Occupancy) -> Self {
        let (blocks, fit) = (grid.shape.blocks() as f64, f64::from(occupancy.blocks.max(1)));
        let together = fit.min((blocks / f64::from(MULTIPROCESSORS)).ceil());
        let shared = fit * f64::from(occupancy.shared_bytes + h100::RESERVED_SHARED_BYTES);
        let l1_bytes = (h100::L1_BYTES - shared).max(h100::L1_BYTES / 12.0);
        Self {
            blocks,
            blocks_per_cluster: grid.shape.blocks_per_cluster as f64,
            warps_per_block: grid.shape.warps_per_block as f64,
            lanes_filled: grid.shape.threads_per_block as f64
                / (32 * grid.shape.warps_per_block) as f64,
            has_engines: grid.kernel.has_engines,
            fit,
            l1_bytes,
            l1_room: l1_bytes / together,
            stack_bytes: f64::from(occupancy.local_bytes) * grid.shape.threads_per_block as f64,
            occupancy: Some(occupancy),
        }
    }

    /// The blocks that the busiest multiprocessor gets.
    fn most(&self) -> f64 {
        (self.blocks / f64::from(MULTIPROCESSORS)).ceil()
    }

    /// The share of blocks that are not the first on their multiprocessor.
    pub fn share_after_first(&self) -> f64 {
        1.0 - self.most().recip()
    }

    /// How many of a block's warps do as any one does. With engines they have different jobs.
    pub fn warps_in_step(&self) -> f64 {
        if self.has_engines { 1.0 } else { self.warps_per_block }
    }

    pub fn clusters_at_once(&self) -> f64 {
        self.blocks.min(self.fit * f64::from(MULTIPROCESSORS)) / self.blocks_per_cluster
    }

    /// What starting the blocks adds to their instructions' load.
    pub fn overhead(&self) -> Load {
        let mut load = Load::default();
        load[Unit::Starts] = self.blocks * h100::BLOCK_START;
        load[Unit::Latency] = self.blocks
            * (h100::BLOCK_TURNOVER[0] + self.warps_per_block * h100::BLOCK_TURNOVER[1]);
        load
    }
}

/// The launches so far. Times are in cycles.
#[derive(Default)]
pub struct Bill {
    estimate: Estimate,
    launches: usize,
    /// What each limit would take by itself, and what is put down to it.
    limits: BTreeMap<Limit, [f64; 2]>,
    lines: BTreeMap<Location, BTreeMap<Limit, f64>>,
    least_for_operations: f64,
    /// What would be saved in all, and the worst case with its own saving. `share` holds that.
    wastes: BTreeMap<WasteKind, (f64, Waste)>,
    with_gpu_full: f64,
}

impl Bill {
    /// `longest` is the latency of the slowest block.
    pub fn add(&mut self, launch: &Launched, tallies: &[Tally], longest: f64, is_sampled: bool) {
        let mut load = launch.overhead();
        tallies.iter().for_each(|tally| load += tally.load);
        // The last blocks leave most of the GPU idle, for as long as a full wave would take.
        let waves = (launch.most() / launch.fit).ceil();
        let in_turn = (waves / launch.blocks).max(longest / load[Unit::Latency]);
        let spread = Spread { busiest: launch.most() / launch.blocks, in_turn };
        let (cycles, parts) = load.time(spread);
        let fixed = h100::LAUNCH[self.launches.min(1)];
        self.launches += 1;
        self.limits.entry(Limit::Launch).or_default().iter_mut().for_each(|all| *all += fixed);
        let mut alone = BTreeMap::<Limit, f64>::new();
        for Strain { limit, cycles, .. } in load.strains(spread).into_iter().flatten() {
            alone.entry(limit).and_modify(|most| *most = most.max(cycles)).or_insert(cycles);
        }
        alone
            .into_iter()
            .for_each(|(limit, cycles)| self.limits.entry(limit).or_default()[0] += cycles);
        parts.iter().for_each(|part| self.limits.entry(part.limit).or_default()[1] += part.cycles);

        let all = &mut self.estimate;
        for tally in tallies {
            let line = self.lines.entry(tally.location.clone()).or_default();
            for Strain { units, cycles, limit } in parts.into_iter().filter(|it| it.cycles > 0.0) {
                *line.entry(limit).or_default() += cycles * tally.load.of(units) / load.of(units);
            }
            all.operations += tally.operations[0];
            all.warp_instructions += tally.runs;
            self.least_for_operations += tally.operations[1];
        }
        all.seconds += (fixed + cycles) / CLOCK;
        all.dram_bytes += load[Unit::Dram] * DRAM_BYTES_A_CYCLE;
        all.is_sampled |= is_sampled;
        let is_new = |new: &&Occupancy| {
            !all.kernels.iter().any(|it| {
                (&it.kernel, it.threads_per_block) == (&new.kernel, new.threads_per_block)
            })
        };
        let new = launch.occupancy.as_ref().filter(is_new).cloned();
        all.kernels.extend(new);

        let (with_gpu_full, wastes) = waste::find(launch, tallies, load);
        self.with_gpu_full += with_gpu_full;
        for waste in wastes {
            let (saved, worst) = self.wastes.entry(waste.kind).or_insert((0.0, waste.clone()));
            *saved += waste.share;
            if waste.share > worst.share {
                *worst = waste;
            }
        }
    }

    pub fn total(self) -> Estimate {
        let cycles = self.estimate.seconds * CLOCK;
        let greatest = self.limits.iter().max_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        let (limit, on_limit) =
            greatest.map_or((Limit::Launch, 0.0), |(&limit, it)| (limit, it[1]));
        let limits = self.limits.iter().map(|(&limit, it)| (limit, it[0] / CLOCK));
        let mut limits: Vec<_> = limits.filter(|it| it.1 > 0.0).collect();
        limits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let line = |(location, parts): (Location, BTreeMap<Limit, f64>)| LineTime {
            location,
            share: parts.values().sum::<f64>() / cycles,
            share_of_limit: parts.get(&limit).map_or(0.0, |part| part / on_limit),
        };
        let mut lines: Vec<_> =
            self.lines.into_iter().map(line).filter(|it| it.share > 0.0).collect();
        lines.sort_by(|a, b| b.share.total_cmp(&a.share));

        let wastes = self
            .wastes
            .into_values()
            .map(|(saved, it)| Waste { share: saved / self.with_gpu_full, ..it });
        let waste = wastes
            .filter(|it| it.share >= waste::WORTH_TELLING)
            .max_by(|a, b| a.share.total_cmp(&b.share));
        let in_a_cycle = match self.estimate.operations {
            0.0 => 64.0 / h100::FP32.1,
            operations => operations / self.least_for_operations,
        };
        let peak_operations = in_a_cycle * f64::from(MULTIPROCESSORS) * CLOCK;
        Estimate { limit, limits, lines, waste, peak_operations, ..self.estimate }
    }
}
