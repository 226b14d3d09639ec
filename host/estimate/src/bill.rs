//! From what each instruction asked for to the time of each launch, and of each source line.

use std::collections::BTreeMap;

use warplab_ptx::Location;

use crate::h100::{self, CLOCK, DRAM_BYTES_A_CYCLE, SM_COUNT};
use crate::launch::Launched;
use crate::report::{Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};
use crate::tally::Tally;
use crate::units::{Spread, Strain, Unit};
use crate::waste;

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
        let fixed = if self.launches == 0 { h100::FIRST_LAUNCH } else { h100::LATER_LAUNCH };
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
            0.0 => 64.0 / h100::FP32.cycles,
            operations => operations / self.least_for_operations,
        };
        let peak_operations = in_a_cycle * f64::from(SM_COUNT) * CLOCK;
        Estimate { limit, limits, lines, waste, peak_operations, ..self.estimate }
    }
}
