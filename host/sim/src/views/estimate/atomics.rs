//! Atomics on one address have to take turns.

use rustc_hash::FxHashMap;

use super::caches::Coverage;
use crate::alu::Function;
use crate::h100;
use crate::kernel::instruction::{MemoryOp, Op, Slot};
use crate::lanes::Lanes;
use crate::views::traffic;
use crate::views::viewer::{Access, Event};

fn operation(event: &Event) -> Option<MemoryOp> {
    if let Op::Memory(op) = event.instruction.op { Some(op) } else { None }
}

/// Whether the hardware does it to shared memory. Any other takes a loop of compare-and-swap.
pub fn is_native_in_shared(access: &Access) -> bool {
    !access.ty.is_float() && access.ty.bytes() == 4
}

/// The lanes that make an access of their own. Where it can see that they have one address, the
/// compiler has a warp combine its integers first.
pub fn actors(event: &Event, access: &Access, is_uniform: bool) -> Lanes {
    let lanes = event.lanes - access.refused;
    if is_uniform && !access.ty.is_float() { lanes & Lanes::only(lanes.first()) } else { lanes }
}

/// How many passes through shared memory's banks it takes.
pub fn passes_in_shared(event: &Event, access: &Access, mut lanes: Lanes) -> f64 {
    // The hardware counts the lanes that add 1 to one address.
    let adds =
        operation(event).and_then(|op| op.update).is_some_and(|it| it.function == Function::Add);
    if adds
        && is_native_in_shared(access)
        && matches!(event.instruction.inputs[1], Slot::Constant(it) if event.at.grid.constants[it as usize][0] == 1)
    {
        lanes = traffic::distinct(lanes, |lane| access.offsets[lane]);
    }
    let banks = lanes.grouped_by(|lane| access.offsets[lane] / 4 % 32);
    banks.map(Lanes::len).max().unwrap_or(0) as f64
}

/// The cycles that L2 spends on atomics in each line of global memory.
#[derive(Default)]
pub struct HotSpots(FxHashMap<(usize, i64), Spot>);

#[derive(Clone, Copy)]
struct Spot {
    cycles: f64,
    visits: u32,
    /// The first patch of the sample to use it, and whether another has.
    patch: Option<u32>,
    is_common: bool,
    tally: u32,
}

impl HotSpots {
    /// Returns this access's load on L2. One pass serves all of a sector's different addresses.
    pub fn add(
        &mut self,
        (array, access): (usize, &Access),
        lanes: Lanes,
        weight: f64,
        patch: Option<u32>,
        tally: u32,
    ) -> f64 {
        let by =
            |lanes: Lanes, bytes: i64| lanes.grouped_by(move |lane| access.offsets[lane] / bytes);
        let mut load = 0.0;
        for line in by(lanes, 128) {
            let passes = by(line, 32).filter_map(|sector| by(sector, 1).map(Lanes::len).max());
            let passes = passes.sum::<usize>() as f64;
            load += h100::ATOMIC[0] + passes * h100::ATOMIC[1];
            if weight > 0.0 {
                let new = Spot { cycles: 0.0, visits: 0, patch, is_common: false, tally };
                let spot = self.0.entry((array, access.offsets[line.first()] / 128)).or_insert(new);
                spot.cycles +=
                    weight * passes * h100::ATOMIC_REPEAT[usize::from(access.ty.is_float())];
                spot.visits = spot.visits.saturating_add(1);
                spot.is_common |= spot.patch != patch;
            }
        }
        load
    }

    /// Its cycles in the whole launch, and the tally that first used it.
    pub fn busiest(&self, coverage: Coverage) -> Option<(f64, u32)> {
        // A few visits in a small sample are chance, and are not multiplied up.
        let is_everyones = |spot: &Spot| match coverage.patches {
            Some(patches @ 2..) => spot.is_common && spot.visits >= patches.min(16),
            _ => true,
        };
        let in_all = |spot: &Spot| {
            (spot.cycles * if is_everyones(spot) { coverage.scale } else { 1.0 }, spot.tally)
        };
        self.0.values().map(in_all).max_by(|a, b| a.0.total_cmp(&b.0))
    }
}
