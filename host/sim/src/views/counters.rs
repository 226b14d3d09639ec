//! Counts what each source line costs.

use std::collections::BTreeMap;

use warplab_ptx::{Location, Type};

use super::traffic::{self, Cost};
use super::viewer::{Access, Event, Viewer};
use crate::checks::Storage;
use crate::kernel::instruction::{Collective, Op, Wgmma};
use crate::report::{Action, Counters, Counts, Memory, Views};

#[derive(Default)]
pub struct Counting {
    lines: BTreeMap<Location, Counts>,
    /// Instructions come in runs from one line, so that line's counts are kept at hand.
    current: Option<(Location, Counts)>,
}

impl Counting {
    fn at(&mut self, location: &Location) -> &mut Counts {
        if self.current.as_ref().is_some_and(|(line, _)| !line.same_line(location)) {
            self.put_away();
        }
        &mut self
            .current
            .get_or_insert_with(|| (Location { column: 0, ..location.clone() }, Counts::default()))
            .1
    }

    fn put_away(&mut self) {
        if let Some((line, counts)) = self.current.take() {
            *self.lines.entry(line).or_default() += counts;
        }
    }
}

impl Viewer for Counting {
    fn instruction(&mut self, event: &Event) {
        let (instruction, threads) = (event.instruction, event.lanes.len() as u64);
        let counts = self.at(event.location);
        if let Op::Collective(Collective::Mma { rows, inner, .. }) = instruction.op {
            counts.multiply_adds += threads * (rows / 4 * inner) as u64;
        }
        if instruction.helper {
            return;
        }
        counts.warp_instructions += 1;
        // Lanes that do not take a branch are still at work in it.
        let at_work =
            if let Op::Branch(_) = instruction.op { event.at.path.lanes } else { event.lanes };
        counts.idle_lanes += 32 - at_work.len() as u64;
        match instruction.op {
            Op::Compute(operation, _) if instruction.multiply_add => {
                let paired = matches!(operation.ty, Type::F16x2 | Type::Bf16x2);
                counts.multiply_adds += threads << u32::from(paired);
            }
            Op::Collective(Collective::Wgmma(Wgmma { product, .. })) => {
                let sums = 4 * instruction.outputs.len() / product.sum.bytes();
                counts.multiply_adds += threads * (sums * 32 / product.factors[0].bytes()) as u64
            }
            Op::Barrier(_) | Op::ClusterArrive { .. } => counts.barriers += u64::from(threads > 0),
            Op::Memory(op) if op.action == Action::Atomic => counts.atomics += threads,
            _ => {}
        }
    }

    fn accessed(&mut self, event: &Event, access: &Access) {
        let Some(Cost { paid, fewest, .. }) = traffic::cost(event, access) else { return };
        let (cost, fewest, counts) = (u64::from(paid), u64::from(fewest), self.at(event.location));
        match (access.region.memory, access.action) {
            (Memory::Global, Action::Read) => {
                counts.global_load_sectors += cost;
                counts.fewest_global_load_sectors += fewest;
            }
            (Memory::Global, Action::Write) => {
                counts.global_store_sectors += cost;
                counts.fewest_global_store_sectors += fewest;
            }
            (Memory::Shared, Action::Read) => {
                counts.shared_load_wavefronts += cost;
                counts.bank_conflicts += cost - fewest;
            }
            (Memory::Shared, Action::Write) => {
                counts.shared_store_wavefronts += cost;
                counts.bank_conflicts += cost - fewest;
            }
            _ => {}
        }
    }

    fn finish(mut self: Box<Self>, _: &Storage, views: &mut Views) {
        self.put_away();
        let mut total = Counts::default();
        self.lines.values().for_each(|&counts| total += counts);
        views.counters = Some(Counters { total, lines: self.lines.into_iter().collect() });
    }
}
