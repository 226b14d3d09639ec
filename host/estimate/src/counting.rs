//! Counts what each source line costs.

use std::collections::BTreeMap;

use warplab_ptx::Location;

use crate::report::{Counters, Counts, Estimate};
use warplab_sim::profiling::instruction::Op;
use warplab_sim::profiling::traffic::{self, Cost};
use warplab_sim::profiling::{Access, Event, Request};
use warplab_sim::{Action, Memory};

#[derive(Default)]
pub struct Counting {
    lines: BTreeMap<Location, Counts>,
    /// Instructions come in runs from one line, so that line's counts are kept at hand.
    current: Option<(Location, Counts)>,
}

impl Counting {
    fn at(&mut self, event: &Event) -> &mut Counts {
        let (file, line) = (&event.location.file, event.line());
        if self.current.as_ref().is_some_and(|(at, _)| (at.line, &at.file) != (line, file)) {
            self.put_away();
        }
        let new = || (Location { file: file.clone(), line, column: 0 }, Counts::default());
        &mut self.current.get_or_insert_with(new).1
    }

    fn put_away(&mut self) {
        if let Some((line, counts)) = self.current.take() {
            *self.lines.entry(line).or_default() += counts;
        }
    }

    pub fn instruction(&mut self, event: &Event) {
        let (instruction, threads) = (event.instruction, event.lanes.len() as u64);
        let counts = self.at(event);
        counts.multiply_adds += event.multiply_adds();
        if instruction.helper {
            return;
        }
        counts.warp_instructions += 1;
        counts.idle_lanes += 32 - event.lanes_at_work().len() as u64;
        match instruction.op {
            Op::Barrier(_) | Op::ClusterArrive { .. } => counts.barriers += u64::from(threads > 0),
            Op::Memory(op) if op.action == Action::Atomic => counts.atomics += threads,
            _ => {}
        }
    }

    pub fn reached_stack(&mut self, event: &Event, request: &Request) {
        let (counts, count) = (self.at(event), u64::from(event.is_to_variables()));
        match request.action {
            Action::Read => counts.local_loads += count,
            _ => counts.local_stores += count,
        }
    }

    pub fn accessed(&mut self, event: &Event, access: &Access) {
        let counts = self.at(event);
        if access.action == Action::Atomic {
            let threads = event.lanes.len() as u64;
            match access.region.memory {
                Memory::Shared => counts.shared_atomics += threads,
                _ => counts.global_atomics += threads,
            }
            let addresses = event.lanes.grouped_by(|lane| access.offsets[lane]).count();
            counts.atomic_conflicts += threads - addresses as u64;
        }
        let Some(Cost { paid, fewest, .. }) = traffic::cost(event, access) else { return };
        let (cost, fewest) = (u64::from(paid), u64::from(fewest));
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

    pub fn total(mut self, estimate: &Estimate) -> Counters {
        self.put_away();
        let mut total = Counts::default();
        self.lines.values().for_each(|&counts| total += counts);
        let Estimate { kernels, waste, .. } = estimate.clone();
        let lines = self.lines.into_iter().collect();
        Counters { total, lines, kernels, waste }
    }
}
