//! What one instruction has asked of each unit.

use warplab_ptx::{Location, Type};
use warplab_sim::Action;
use warplab_sim::profiling::instruction::{Collective, Op, Wgmma};
use warplab_sim::profiling::{Event, Function};

use crate::caches::{Coverage, L2, Traffic};
use crate::h100::{self, DRAM_BYTES_A_CYCLE, Transfer};
use crate::prices::{self, Price};
use crate::units::{Load, Unit};

/// What one instruction has asked for, over all its runs.
pub struct Tally {
    pub location: Location,
    pub load: Load,
    pub runs: f64,
    pub lanes: f64,
    pub multiply_adds: f64,
    /// Its operations, and the cycles that one SM needs for them at the least.
    pub operations: [f64; 2],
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
    pub is_maths: bool,
}

impl Tally {
    pub fn new(location: Location, &Price { is_division, is_maths, .. }: &Price) -> Self {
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
            is_maths,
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
            Op::Compute(operation) if operation.ty.is_float() => {
                let each = match operation.function {
                    Function::MultiplyAdd => 2,
                    Function::Add | Function::Subtract | Function::Multiply | Function::Divide => 1,
                    _ => return,
                };
                let pair = 1 + usize::from(matches!(operation.ty, Type::F16x2 | Type::Bf16x2));
                let pipe = if operation.ty == Type::F64 { h100::FP64 } else { h100::FP32 };
                ((each * pair * event.lanes.len()) as f64, pair as f64 * 64.0 / pipe.cycles)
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
        let cost = |Transfer { each_sector, at_least }| {
            (f64::from(sectors.count_ones()) * each_sector).max(at_least) * weight
        };
        self.load[Unit::Port] += cost(h100::PORT);
        self.load[Unit::L2] += match action {
            Action::Read => cost(h100::L2_READ) * if is_bulk { h100::L2_FOR_TILES } else { 1.0 },
            // These have a unit of their own.
            Action::Atomic => 0.0,
            _ => cost(h100::L2_WRITE),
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
