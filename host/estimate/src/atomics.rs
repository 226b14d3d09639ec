//! Atomics on one address have to take turns.

use rustc_hash::FxHashMap;
use warplab_ptx::Type;
use warplab_sim::profiling::instruction::{MemoryOp, Op, Slot};
use warplab_sim::profiling::traffic;
use warplab_sim::profiling::{Access, Event, Function, Lanes};

use crate::caches::Coverage;
use crate::h100;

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

/// How many passes through shared memory's banks it takes, and the cycles of each.
pub fn passes_in_shared(event: &Event, access: &Access, lanes: Lanes) -> [f64; 2] {
    let most_in_a_bank = |lanes: Lanes| {
        let banks = lanes.grouped_by(|lane| access.offsets[lane] / 4 % 32);
        banks.map(Lanes::len).max().unwrap_or(0) as f64
    };
    let addresses = most_in_a_bank(traffic::distinct(lanes, |lane| access.offsets[lane]));
    let [native, looping] = h100::SHARED_ATOMIC.map(|cost| cost.cycles);
    if !is_native_in_shared(access) {
        // Each pass of the loop loads again for all the lanes that are left.
        return [most_in_a_bank(lanes), looping + (addresses - 1.0) / 2.0];
    }
    // The hardware counts the lanes that add 1 to one address.
    let counts = operation(event)
        .and_then(|op| op.update)
        .is_some_and(|it| it.function == Function::Add)
        && matches!(event.instruction.inputs[1], Slot::Constant(it) if event.at.grid.constants[it as usize][0] == 1);
    [if counts { addresses } else { most_in_a_bank(lanes) }, native]
}

/// The cycles that L2 spends on atomics, in each place where they queue: by array, size and number.
#[derive(Default)]
pub struct HotSpots(FxHashMap<(usize, i64, i64), Spot>);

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
        let mut queue = |bytes: i64, lanes: Lanes, cycles: f64| {
            if weight > 0.0 {
                let new = Spot { cycles: 0.0, visits: 0, patch, is_common: false, tally };
                let place = (array, bytes, access.offsets[lanes.first()] / bytes);
                let spot = self.0.entry(place).or_insert(new);
                spot.cycles += weight * cycles;
                spot.visits = spot.visits.saturating_add(1);
                spot.is_common |= spot.patch != patch;
            }
        };
        let slowness = if access.ty == Type::F64 { 2.0 } else { 1.0 };
        let mut load = by(lanes, 128).count() as f64 * h100::ATOMIC_LINE;
        for slice in by(lanes, h100::SLICE_BYTES) {
            let mut in_slice = 0.0;
            for sector in by(slice, 32) {
                let passes = by(sector, 1).map(Lanes::len).max().unwrap_or(1) as f64;
                load += slowness * h100::ATOMIC_SECTOR + (passes - 1.0) * h100::ATOMIC_PASS;
                in_slice += passes;
                if access.ty.is_float() {
                    queue(32, sector, passes * h100::FLOAT_PASS);
                }
            }
            queue(h100::SLICE_BYTES, slice, in_slice * slowness * h100::SLICE_PASS);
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
