//! Has the simulator run a sample of a plan, for the time that an H100 would take.

#[cfg(all(test, feature = "cli"))]
mod tests;

use warplab_sim::{Contents, Estimate, Settings, Simulator, Watch};

use super::{describe, launch_all};
use crate::backend::Outcome;
use crate::error::Result;
use crate::limits;
use crate::plan::{Buffer, Plan, Role};
use crate::validate::ValidPlan;

/// Warp instructions for all of a plan's launches. They take a second or two.
const EFFORT: u64 = 6_000_000;

/// In a second of a whole run, with its checks: warp instructions, operations, and bytes of buffers.
const WHOLE_RATES: [f64; 3] = [8e6, 2e8, 8e7];

/// The outcome has no buffers, and only a fault that ended the sample. Without one it has the estimate.
pub fn sample(valid: &ValidPlan, settings: &Settings) -> Result<Outcome> {
    let plan = valid.plan();
    limits::check_memory(bytes(plan))?;
    let sample = Some(settings.sample.unwrap_or(EFFORT) / plan.launches.len().max(1) as u64);
    let (watch, show_progress) = (Watch::default(), None);
    let mut simulator = Simulator::new(Settings {
        sample,
        watch,
        show_progress,
        checks_types: false,
        ..settings.clone()
    });
    // What the blocks that are left out would have written is zero.
    let allocate = |buffer: &Buffer| {
        let contents = match buffer.role {
            Role::Input(bytes) | Role::Updated(bytes) => Contents::Bytes(bytes),
            _ => Contents::Zeros,
        };
        simulator.allocate(warplab_sim::Buffer { contents, ..describe(buffer) })
    };
    let addresses: Vec<u64> = plan.buffers.iter().map(allocate).collect();
    let mut faults = launch_all(&mut simulator, valid, &addresses)?.faults;
    faults.iter_mut().for_each(|fault| fault.message.insert_str(0, "in a sample of the run, "));
    let mut views = simulator.into_views();
    views.estimate.take_if(|_| !faults.is_empty());
    Ok(Outcome { faults, views, is_sample: true, ..Outcome::default() })
}

/// Roughly how long the simulator would take over all of it.
pub fn seconds_to_simulate(plan: &Plan, estimate: &Estimate) -> f64 {
    let work = [estimate.warp_instructions, estimate.operations, bytes(plan) as f64];
    work.into_iter().zip(WHOLE_RATES).map(|(work, rate)| work / rate).fold(0.0, f64::max)
}

fn bytes(plan: &Plan) -> usize {
    plan.buffers.iter().map(Buffer::bytes).sum()
}
