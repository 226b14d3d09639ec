//! Runs a task in the simulator: whole, in other orders, or only enough of it for some purpose.

pub mod estimate;
pub mod patience;
pub mod rehearsal;
pub mod schedules;
#[cfg(test)]
mod tests;

use warplab_runtime::Device;
use warplab_sim::Settings;

use crate::error::Result;
use crate::outcome::Outcome;
use crate::task::ValidTask;

pub fn run(valid: &ValidTask, settings: &Settings) -> Result<Outcome> {
    let mut settings = settings.clone();
    settings.is_thorough |= valid.task.is_foreign;
    if valid.task.is_counted {
        settings.watch.profiler = Some(warplab_estimate::counter());
    }
    run_alone(valid, settings, false)
}

/// Each run has a simulator of its own, so that several can go on at once.
fn run_alone(valid: &ValidTask, settings: Settings, is_sample: bool) -> Result<Outcome> {
    let simulator = Device::simulator_with(Settings { lent: valid.task.lent.clone(), ..settings });
    let (outcome, _buffers) = valid.run(&simulator, is_sample)?;
    Ok(Outcome { views: simulator.take_views(), ..outcome })
}
