//! Counts what each source line costs.

use std::collections::BTreeMap;

use warplab_ptx::Location;
use warplab_sim::Action;
use warplab_sim::profiling::instruction::{Instruction, Op, Program};
use warplab_sim::profiling::{Meter, Reading};

use crate::report::{Counters, Counts, Estimate};

#[derive(Default)]
pub struct Counting {
    lines: BTreeMap<Location, Counts>,
}

impl Counting {
    /// After a launch.
    pub fn add(&mut self, program: &Program, meter: Meter) {
        for (pc, call, reading) in meter.into_readings() {
            let instruction = &program.code[pc as usize];
            let call = call.filter(|_| instruction.location.file.is_none());
            let site = &program.code[call.unwrap_or(pc) as usize];
            let line = Location { file: site.location.file.clone(), line: site.line(), column: 0 };
            *self.lines.entry(line).or_default() += counts(instruction, reading);
        }
    }

    pub fn total(self, estimate: &Estimate) -> Counters {
        let mut total = Counts::default();
        self.lines.values().for_each(|&counts| total += counts);
        let Estimate { kernels, waste, .. } = estimate.clone();
        let lines = self.lines.into_iter().collect();
        Counters { total, lines, kernels, waste }
    }
}

fn counts(instruction @ Instruction { op, helper, .. }: &Instruction, reading: Reading) -> Counts {
    let Reading { runs, atomics, traffic: [global, shared], .. } = reading;
    let lanes = reading.path_lanes - reading.guarded_lanes;
    let action = op.as_memory().map(|op| op.action);
    let of_stack = if instruction.is_to_variables() { reading.stack_accesses } else { 0 };
    let is_load = action.is_none_or(|action| action == Action::Read);
    let counts = Counts {
        multiply_adds: instruction.multiply_adds() * lanes,
        global_load_sectors: global[0][0],
        fewest_global_load_sectors: global[0][1],
        global_store_sectors: global[1][0],
        fewest_global_store_sectors: global[1][1],
        shared_load_wavefronts: shared[0][0],
        shared_store_wavefronts: shared[1][0],
        bank_conflicts: shared.iter().map(|[paid, fewest]| paid - fewest).sum(),
        global_atomics: atomics[0],
        shared_atomics: atomics[1],
        atomic_conflicts: reading.atomic_conflicts,
        local_loads: if is_load { of_stack } else { 0 },
        local_stores: if is_load { 0 } else { of_stack },
        ..Counts::default()
    };
    if *helper {
        return counts;
    }
    // Lanes that do not take a branch are still at work in it.
    let at_work = if let Op::Branch(_) = op { reading.path_lanes } else { lanes };
    let is_barrier = matches!(op, Op::Barrier(_) | Op::ClusterArrive { .. });
    Counts {
        warp_instructions: runs,
        idle_lanes: 32 * runs - at_work,
        barriers: if is_barrier { runs - reading.idle_runs } else { 0 },
        atomics: if action == Some(Action::Atomic) { lanes } else { 0 },
        ..counts
    }
}
