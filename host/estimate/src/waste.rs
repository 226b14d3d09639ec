//! Finds what is worth changing, by taking each kind of waste out of the loads and timing the rest.
//!
//! People try kernels at small sizes, where nothing matters but the launch. So this takes the same
//! blocks to be part of a job that fills the GPU.

use std::collections::BTreeMap;

use warplab_sim::Action;

use crate::h100::{MAX_RESIDENT_WARPS, SM_COUNT};
use crate::launch::Launched;
use crate::report::{Waste, WasteKind};
use crate::tally::Tally;
use crate::units::Unit::*;
use crate::units::{Load, Spread, Unit};

/// A smaller saving is within the model's own error.
pub const WORTH_TELLING: f64 = 0.2;
/// A tile, in shared memory or in registers, is taken to cut the loads that it replaces to this.
const WITH_TILE: f64 = 0.25;
/// What the hardware's approximations leave of the cost of a library's functions.
const WITH_QUICK_MATHS: f64 = 0.2;

const ARITHMETIC: [Unit; 6] = [Issue, Fp32, Fp64, Integer, Multiplier, Special];
const MEMORY: [Unit; 8] = [L1, Shared, SharedAtomics, Port, L2, Atomics, HotSpot, Latency];

/// A share of a tally's load on some units.
fn part(tally: &Tally, units: &[Unit], share: f64) -> Load {
    let mut load = Load::default();
    units.iter().for_each(|&unit| load[unit] = tally.load[unit] * share);
    load
}

/// Returns the launch's cycles, and each waste with the cycles that it takes in place of a share.
pub fn find(launch: &Launched, tallies: &[Tally], load: Load) -> (f64, Vec<Waste>) {
    let busiest = f64::from(SM_COUNT).recip();
    let full = Spread { busiest, in_turn: busiest / launch.fit };
    let (cycles, parts) = load.time(full);
    let sum = |count: &dyn Fn(&Tally) -> f64| tallies.iter().map(count).sum::<f64>();
    let where_ = |is_it: fn(&Tally) -> bool, count: fn(&Tally) -> f64| {
        sum(&|it| if is_it(it) { count(it) } else { 0.0 })
    };
    let (runs, multiply_adds) = (sum(&|it| it.runs), sum(&|it| it.multiply_adds));
    let mut wastes = Vec::new();

    // `figure` gets the tallies of the line with the most to save.
    let mut consider =
        |kind, needless: &dyn Fn(&Tally) -> Option<Load>, figure: &dyn Fn(&[&Tally]) -> f64| {
            let (mut rest, mut lines) = (load, BTreeMap::<_, (f64, Vec<_>)>::new());
            for (tally, needless) in
                tallies.iter().filter(|it| it.runs > 0.0).filter_map(|it| Some((it, needless(it)?)))
            {
                rest += needless * -1.0;
                let line = lines.entry(&tally.location).or_default();
                line.0 += parts
                    .iter()
                    .map(|it| it.cycles * needless.of(it.units) / load.of(it.units).max(1e-9))
                    .sum::<f64>();
                line.1.push(tally);
            }
            let worst = lines.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0));
            wastes.extend(worst.map(|(location, (_, tallies))| Waste {
                kind,
                location: location.clone(),
                figure: figure(&tallies),
                share: cycles - rest.time(full).0,
            }));
        };
    let excess = |it: &Tally| 1.0 - it.fewest / it.paid.max(f64::MIN_POSITIVE);
    let times = |line: &[&Tally]| {
        line.iter().map(|it| it.paid).sum::<f64>() / line.iter().map(|it| it.fewest).sum::<f64>()
    };
    let is_atomic: fn(&Tally) -> bool = |it| it.global == Some(Action::Atomic);
    let is_load: fn(&Tally) -> bool = |it| it.global == Some(Action::Read) && it.paid > 0.0;
    let is_store: fn(&Tally) -> bool = |it| it.global == Some(Action::Write) && it.paid > 0.0;

    let scattered = |it: &Tally| {
        let mut load = part(it, &MEMORY, excess(it));
        load[Dram] = it.load[Dram] * (1.0 - 32.0 * it.fewest / it.dram_bytes().max(1.0)).max(0.0);
        (it.global.is_some() && it.paid > 1.5 * it.fewest).then_some(load)
    };
    consider(WasteKind::ScatteredAccess, &scattered, &times);
    let conflicts = |it: &Tally| {
        (it.shared.is_some() && it.paid > it.fewest).then(|| part(it, &MEMORY, excess(it)))
    };
    consider(WasteKind::BankConflicts, &conflicts, &times);
    let turns = |it: &Tally| {
        (it.load[SharedAtomics] > 0.0 && it.paid > it.fewest).then(|| it.load * excess(it))
    };
    consider(WasteKind::SharedAtomics, &turns, &times);

    // The loops and the addresses that an array in memory needs are on the lines that use it.
    let local: Vec<_> = tallies.iter().filter(|it| it.is_local).collect();
    let serves_local = |it: &Tally| {
        it.multiply_adds == 0.0
            && it.global.is_none()
            && it.shared.is_none()
            && local.iter().any(|local| local.location == it.location)
    };
    let share_local = where_(|it| it.is_local, |it| it.runs) / runs;
    consider(
        WasteKind::LocalMemory,
        &|it| (share_local > 0.03 && serves_local(it)).then_some(it.load),
        &|_| share_local,
    );

    let atomics = |it: &Tally| is_atomic(it).then(|| part(it, &MEMORY, 1.0));
    match load[HotSpot] > 2.0 * load[Atomics] {
        true => consider(WasteKind::ContendedAtomics, &atomics, &|_| load[HotSpot] / load[Atomics]),
        false => {
            consider(WasteKind::GlobalAtomics, &atomics, &|_| where_(is_atomic, |it| it.lanes))
        }
    }

    // Where engines do the work, few warps and idle lanes are by design.
    let idle = 1.0 - sum(&|it| it.lanes) / (32.0 * runs);
    let idle_part = |it: &Tally| {
        let share = 1.0 - it.lanes / (32.0 * it.runs);
        let mut load = part(it, &ARITHMETIC, share);
        load += part(it, &[L1, Shared, Latency], share);
        // Full warps would also mean fewer blocks to start.
        load += launch.overhead() * ((1.0 - launch.lanes_filled) * it.runs / runs);
        (idle > WORTH_TELLING && !launch.has_engines).then_some(load)
    };
    consider(WasteKind::IdleLanes, &idle_part, &|_| idle);

    // A kernel that already has a tile is not told to get one.
    let has_tile = tallies.iter().any(|it| it.shared.is_some());
    let [reloads, rewrites] = [is_load, is_store].map(|is_it| {
        32.0 * where_(is_it, |it| it.fewest) / where_(is_it, Tally::distinct_bytes).max(1.0)
    });
    let is_reloaded = reloads >= 4.0 && !has_tile && multiply_adds > 0.0;
    let reloaded = |it: &Tally| {
        (is_reloaded && is_load(it))
            .then(|| part(it, &MEMORY, (1.0 - WITH_TILE) * (1.0 - excess(it))))
    };
    consider(WasteKind::GlobalReloads, &reloaded, &|_| reloads);
    let rewritten = |it: &Tally| {
        (rewrites >= 4.0 && is_store(it)).then(|| part(it, &MEMORY, 1.0 - rewrites.recip()))
    };
    consider(WasteKind::GlobalRewrites, &rewritten, &|_| rewrites);

    let [loaded, stored] = [Action::Read, Action::Write]
        .map(|action| sum(&|it| if it.shared == Some(action) { it.lanes } else { 0.0 }));
    let wavefronts = where_(|it| it.shared.is_some(), |it| it.fewest);
    let kind = if stored > multiply_adds / 2.0 {
        WasteKind::SumsInSharedMemory
    } else {
        WasteKind::SharedReloads
    };
    // Only where most loads feed multiply-adds, and each feeds few.
    let feeds_few = (loaded / 3.0..8.0 * loaded).contains(&multiply_adds);
    let fed = |it: &Tally| {
        (feeds_few && it.shared.is_some())
            .then(|| part(it, &MEMORY, (1.0 - WITH_TILE) * (1.0 - excess(it))))
    };
    consider(kind, &fed, &|_| multiply_adds / wavefronts);

    let dividing = where_(|it| it.is_division, |it| it.load[Issue]) / load[Issue];
    consider(WasteKind::Division, &|it| it.is_division.then(|| it.load * 0.8), &|_| dividing);

    let in_maths = where_(|it| it.is_maths, |it| it.load[Issue]) / load[Issue];
    let maths = |it: &Tally| it.is_maths.then(|| it.load * (1.0 - WITH_QUICK_MATHS));
    consider(WasteKind::SlowMaths, &maths, &|_| in_maths);

    let occupancy = launch.fit * launch.warps_per_block / MAX_RESIDENT_WARPS as f64;
    let waiting = |it: &Tally| {
        (occupancy <= 0.5 && !launch.has_engines).then(|| part(it, &[Latency], 1.0 - occupancy))
    };
    consider(WasteKind::LowOccupancy, &waiting, &|_| occupancy);

    if let Some(first) = tallies.first() {
        let mut rest = load;
        rest += launch.overhead() * (WITH_TILE - 1.0);
        let (figure, share) = (runs / launch.blocks, cycles - rest.time(full).0);
        wastes.push(Waste {
            kind: WasteKind::ShortBlocks,
            location: first.location.clone(),
            figure,
            share,
        });
    }
    (cycles, wastes)
}
