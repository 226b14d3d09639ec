//! Has the simulator run a sample of a task, for the time that an H100 would take.

#[cfg(all(test, feature = "cli"))]
mod tests;

use warplab_estimate::Estimate;
use warplab_sim::{FaultKind, Settings, Watch};

use super::run_alone;
use crate::error::Result;
use crate::limits;
use crate::outcome::Outcome;
use crate::task::ValidTask;

/// Warp instructions for all of a task's launches. They take a second or two.
const EFFORT: u64 = 6_000_000;

/// In a second of a whole run, with its checks: warp instructions, operations, and bytes of buffers.
/// Each is about half of what one core does in `bench-checker`, `wgmma` and `vector-add` in turn.
const WHOLE_RATES: [f64; 3] = [1.5e7, 1e9, 2e8];

/// For a block that is run again with every check: one in which the sample met a fault, and any other.
const REPLAY_BUDGETS: [u64; 2] = [40_000_000, 1_000_000];
const MOST_SUSPECTED_BLOCKS: usize = 4;

/// The outcome has no buffers, and has the estimate unless a fault cut it short. Its faults may be
/// the sample's own doing until they are [confirmed](confirm).
pub fn sample(valid: &ValidTask, settings: &Settings) -> Result<Outcome> {
    let launches = valid.outline.work.launches.len().max(1) as u64;
    let sample = Some(settings.sample.unwrap_or(EFFORT) / launches);
    let mut outcome = run_part(valid, Settings { sample, is_thorough: false, ..settings.clone() })?;
    outcome.views.estimate.take_if(|_| outcome.is_cut_short);
    Ok(outcome)
}

/// A sample skips most of each long loop, so an index may go wrong in it that never would. This
/// runs the blocks with faults again, whole and with every check. For a user's kernel it adds the
/// first block and the last, where the edges are.
pub fn confirm(valid: &ValidTask, settings: &Settings, mut sample: Outcome) -> Result<Outcome> {
    let suspected = std::mem::take(&mut sample.faults);
    let threads = suspected.iter().flat_map(|fault| fault.parties.last());
    let mut blocks: Vec<_> =
        threads.map(|it| it.thread.block).take(MOST_SUSPECTED_BLOCKS).collect();
    let budget = Some(REPLAY_BUDGETS[usize::from(blocks.is_empty())]);
    if let Some(launch) = valid.outline.work.launches.first().filter(|_| valid.task.is_foreign) {
        blocks.extend([[0; 3], launch.grid.map(|side| side - 1)]);
    }
    sample.warnings.clear();
    if sample.is_cut_short {
        sample.faults = suspected;
    } else if !blocks.is_empty() {
        let (only_blocks, is_thorough) = (Some(blocks), valid.task.is_foreign);
        let settings =
            Settings { only_blocks, is_thorough, budget, sample: None, ..settings.clone() };
        let Outcome { mut faults, warnings, is_cut_short, .. } = run_part(valid, settings)?;
        // A block that is too long, or that waits for those left out, has settled nothing.
        faults.retain(|fault| !matches!(fault.kind, FaultKind::Timeout | FaultKind::Deadlock));
        let doubtful = if is_cut_short && faults.is_empty() { suspected } else { Vec::new() };
        (sample.faults, sample.warnings) = (faults, [warnings, doubtful].concat());
    }
    for fault in sample.faults.iter_mut().chain(&mut sample.warnings) {
        fault.message.insert_str(0, "in a sample of the run, ");
    }
    Ok(sample)
}

fn run_part(valid: &ValidTask, settings: Settings) -> Result<Outcome> {
    limits::check_memory(valid.outline.bytes())?;
    let profiler = settings.sample.map(|_| warplab_estimate::profiler(false));
    let (watch, show_progress) = (Watch { profiler, ..Watch::default() }, None);
    let outcome = run_alone(valid, Settings { watch, show_progress, ..settings }, true)?;
    Ok(Outcome { printed: String::new(), ..outcome })
}

/// Roughly how long the simulator would take over all of it.
pub fn seconds_to_simulate(valid: &ValidTask, estimate: &Estimate) -> f64 {
    let work = [estimate.warp_instructions, estimate.operations, valid.outline.bytes() as f64];
    work.into_iter().zip(WHOLE_RATES).map(|(work, rate)| work / rate).fold(0.0, f64::max)
}
