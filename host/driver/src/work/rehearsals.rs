//! Tries a launch on a copy of memory, to see what it might have done on a GPU.

use warplab_ptx::ValidLaunch;
use warplab_sim::{Action, FaultKind, Findings, Footprint, Settings, Simulator};

use super::verdicts;
use crate::state::Process;
use crate::state::operations::Launch;

type Run<'a> = (&'a ValidLaunch, &'a [Vec<u8>]);

/// What a dependent launch touches before it waits for the kernel before it. It is run until all
/// its threads wait, so only its first and its last block are sure to be seen.
pub fn before_waiting(p: &mut Process, (launch, arguments): Run) -> Vec<Footprint> {
    /// Its threads may also spin on each other, which is no hang.
    const BUDGET: u64 = 1 << 18;
    const REVERSED: u64 = 1;
    let mut stalled = launch.clone();
    stalled.is_prior_grid_running = true;
    let tries = [None, Some(REVERSED)].map(|seed| {
        let change = |it: &mut Settings| (it.seed, it.budget, it.cores) = (seed, Some(BUDGET), 1);
        p.simulator.rehearse((&stalled, arguments), change, |_, after| after.take_footprints())
    });
    tries.into_iter().flatten().flatten().collect()
}

/// Runs it under the seeds from 1 to `count`. A fault is a fault in any order, and another result
/// is a warning.
pub fn in_other_orders(p: &mut Process, launch: &Launch, run: Run, count: u64) {
    let results = |findings: Findings, after: &mut Simulator| {
        let written = after.take_footprints().into_iter().filter(|it| it.action != Action::Read);
        let written: Vec<_> = written.map(|it| (bytes_of(after, &it), it)).collect();
        findings.faults.is_empty().then_some(written)
    };
    let Ok(Some(in_order)) = p.simulator.rehearse(run, |_| {}, results) else { return };
    let mut has_differed = false;
    for seed in 1..=count {
        let compare = |findings: Findings, after: &mut Simulator| {
            let difference = in_order.iter().find_map(|(expected, footprint)| {
                let found = bytes_of(after, footprint);
                let first = expected.iter().zip(&found).position(|(a, b)| a != b)?;
                Some((&footprint.name, footprint.ranges.iter().cloned().flatten().nth(first)?))
            });
            (findings.faults, difference)
        };
        let Ok((faults, difference)) =
            p.simulator.rehearse(run, |it| it.seed = Some(seed), compare)
        else {
            return;
        };
        if let Some((name, byte)) = difference.filter(|_| faults.is_empty()) {
            p.reporter.log().report.differing_seeds.insert(seed);
            if !std::mem::replace(&mut has_differed, true) {
                let deed = format!(
                    "runs `{}`, whose result depends on the order of its threads",
                    launch.name
                );
                let why = format!(": byte {byte} of `{name}` differs under seed {seed}");
                let cure = "if it must repeat, combine in a fixed order: float atomics round differently in each order, and places taken from a counter change";
                let mistake = p.reporter.mistake(FaultKind::OrderDependent, &deed, &why, cure);
                p.reporter.warn(mistake.about(name, byte as u64));
            }
        }
        let has_failed = !faults.is_empty();
        for mut fault in faults {
            fault.message += &format!(", under seed {seed}");
            verdicts::add(p, launch, fault, Vec::new(), false);
        }
        if has_failed {
            return;
        }
    }
}

fn bytes_of(memory: &Simulator, Footprint { address, ranges, .. }: &Footprint) -> Vec<u8> {
    let parts = ranges.iter().flat_map(|it| memory.read(address + it.start as u64, it.len()));
    parts.collect::<Vec<_>>().concat()
}
