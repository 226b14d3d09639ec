//! A device of the runtime's, behind the checks that every task goes through.

use std::ops::Deref;

use warplab_ptx::launch::volume;
use warplab_runtime::raw::{self, DeviceInfo, Fusing};
use warplab_runtime::{self as runtime, Stream};
use warplab_sim::Settings;

use crate::error::{Error, Result};
use crate::outcome::{Outcome, Outline};
use crate::simulator::schedules::{Judge, Schedules};
use crate::simulator::{estimate, patience, rehearsal};
use crate::task::{Task, ValidTask};
use crate::units::Size;
use crate::{limits, on_gpu};

/// Threads a second that the simulator gets through when they do next to nothing, in blocks of one warp.
const SIMULATED_THREAD_RATE: f64 = 6e7;

/// The buffers, and the simulator's copy of them. A launch asks for its checks' records as they grow.
const SIMULATED_MEMORY_FACTOR: usize = 2;

/// The first GPU. Under `warplab exec` there is none, since that driver's times and faults are not a GPU's.
pub fn open_gpu(fusing: Fusing) -> Result<runtime::Device> {
    driver_version()?;
    runtime::Device::gpu_with(fusing)
}

/// The newest CUDA that the driver supports, such as "13.0".
pub fn driver_version() -> Result<String> {
    if raw::driver_is_simulated() {
        let why = "under `warplab exec`, libcuda.so.1 is the simulator and no GPU";
        return Err(Error::Unsupported(why.into()));
    }
    raw::driver_version()
}

/// Refuses buffers of this size in all, if the device has less.
pub fn check_device_memory(bytes: usize, device: &DeviceInfo) -> Result<()> {
    if bytes as u64 > device.memory_bytes {
        return Err(Error::OutOfMemory(format!(
            "the buffers need {} of memory, which is {} more than the {} has",
            Size(bytes as u64),
            Size(bytes as u64 - device.memory_bytes),
            device.name
        )));
    }
    Ok(())
}

/// A GPU, or the simulator. It can be shared among threads.
///
/// It stands for the [runtime's](runtime::Device) device too, and so holds buffers and takes launches.
pub struct Device {
    runtime: runtime::Device,
    /// Whether `multiply` and `add` hold their results against the CPU.
    pub(crate) checks_results: bool,
    forced: bool,
    /// For what it has the simulator do, which a GPU may too.
    settings: Settings,
    pub(crate) schedules: Schedules,
    /// Has every run start with a sample, for an estimate. A job that would take the simulator longer
    /// than these seconds ends there.
    pub(crate) estimating: Option<f64>,
}

impl Device {
    /// The GPU when one answers that can run the built-in kernels, and the simulator otherwise or
    /// where `WARPLAB_BACKEND` is `sim`.
    pub fn open() -> Self {
        if std::env::var("WARPLAB_BACKEND").is_ok_and(|it| it.trim().eq_ignore_ascii_case("sim")) {
            return Self::simulator();
        }
        Self::gpu_or_simulator(Settings::default()).0
    }

    /// Also says why, if there is a GPU and it was passed over.
    pub(crate) fn gpu_or_simulator(settings: Settings) -> (Self, Option<String>) {
        let Ok(gpu) = Self::gpu_with(settings.clone()) else {
            return (Self::simulator_with(settings), None);
        };
        let old_driver = driver_version().ok().and_then(|version| raw::driver_is_too_old(&version));
        match raw::gpu_is_too_old(gpu.info()).or(old_driver) {
            None => (gpu, None),
            why => (Self::simulator_with(settings), why),
        }
    }

    /// The first GPU, however old.
    ///
    /// # Errors
    /// [`Error::Unsupported`](crate::Error::Unsupported) when there is no driver or no GPU.
    pub fn gpu() -> Result<Self> {
        Self::gpu_with(Settings::default())
    }

    pub(crate) fn gpu_with(settings: Settings) -> Result<Self> {
        Ok(Self { runtime: open_gpu(Fusing::Forbidden)?, ..Self::simulator_with(settings) })
    }

    /// The simulator, which presents itself as an H100 and finds races and other faults.
    pub fn simulator() -> Self {
        Self::simulator_with(Settings::default())
    }

    pub(crate) fn simulator_with(settings: Settings) -> Self {
        Self {
            runtime: runtime::Device::simulator(),
            checks_results: false,
            forced: false,
            settings,
            schedules: Schedules::InOrder,
            estimating: None,
        }
    }

    /// A simulator with this device's settings, which tries other orders wherever they can matter.
    pub(crate) fn thorough_simulator(&self) -> Self {
        let schedules = match self.schedules {
            Schedules::InOrder => Schedules::WhereOrderMatters,
            more => more,
        };
        Self { forced: self.forced, schedules, ..Self::simulator_with(self.settings.clone()) }
    }

    /// Lets the simulator take on jobs that it would refuse as too long.
    #[must_use]
    pub fn forced(self) -> Self {
        Self { forced: true, ..self }
    }

    /// Has [`multiply`](Self::multiply) and [`add`](Self::add) hold each result against the CPU, which
    /// takes longer than a GPU does.
    #[must_use]
    pub fn checking(self) -> Self {
        Self { checks_results: true, ..self }
    }

    /// For a task whose results nobody can judge.
    pub(crate) fn run(&self, task: &Task) -> Result<Outcome> {
        self.run_judged(task, &|_| Vec::new())
    }

    /// The caller judges the outcome itself. `judge` is for those of other orders, if any are tried.
    pub(crate) fn run_judged(&self, task: &Task, judge: Judge) -> Result<Outcome> {
        let valid = task.validate(self.info())?;
        let Some(whole_seconds) = self.estimating else { return self.run_whole(&valid, judge) };
        let sample = self.in_time(task, |_| None, |settings| estimate::sample(&valid, settings))?;
        let is_short = match &sample.views.estimate {
            Some(estimate) => estimate::seconds_to_simulate(&valid, estimate) <= whole_seconds,
            // A whole run tells more of the fault, and may well end as soon.
            None => self.admit(&valid.outline).is_ok(),
        };
        if !(self.forced || is_short && self.admit(&valid.outline).is_ok()) {
            return estimate::confirm(&valid, &self.settings, sample);
        }
        let mut whole = self.run_whole(&valid, judge)?;
        // A run that a fault has cut short says nothing of the time.
        let own = whole.views.estimate.take().filter(|_| whole.faults.is_empty());
        whole.views.estimate = sample.views.estimate.or(own);
        if let Some((counters, estimate)) =
            whole.views.counters.as_mut().zip(whole.views.estimate.as_ref())
        {
            counters.waste = estimate.waste.clone();
        }
        Ok(whole)
    }

    fn admit(&self, outline: &Outline) -> Result<()> {
        let threads =
            outline.work.launches.iter().map(|launch| {
                (volume(launch.grid) * volume(launch.block).next_multiple_of(32)) as f64
            });
        self.check_simulated_time(threads.sum::<f64>() / SIMULATED_THREAD_RATE)?;
        self.check_memory(outline.bytes())
    }

    fn run_whole(&self, valid: &ValidTask, judge: Judge) -> Result<Outcome> {
        let task = valid.task;
        self.admit(&valid.outline)?;
        if self.is_simulated() {
            let predict = |settings: &Settings| {
                let estimate = estimate::sample(valid, settings).ok()?.views.estimate?;
                Some(estimate.warp_instructions * self.schedules.runs())
            };
            return self
                .in_time(task, predict, |settings| self.schedules.run(valid, settings, judge));
        }
        let mistyped =
            if task.is_foreign { rehearsal::type_mismatches(valid) } else { Outcome::default() };
        if !mistyped.faults.is_empty() {
            return Ok(mistyped);
        }
        let (mut outcome, _) = on_gpu::run(self, valid)?;
        outcome.warnings.extend(mistyped.warnings);
        Ok(outcome)
    }

    /// Holds simulated work on a user's kernel to the limit of time. See [`patience::within`].
    fn in_time(
        &self,
        task: &Task,
        predict: impl FnOnce(&Settings) -> Option<f64> + Send,
        work: impl FnOnce(&Settings) -> Result<Outcome>,
    ) -> Result<Outcome> {
        match task.is_foreign && !self.forced {
            true => patience::within(patience::LIMIT, &self.settings, predict, work),
            false => work(&self.settings),
        }
    }

    /// Refuses buffers of this size in all, if they do not fit.
    pub(crate) fn check_memory(&self, bytes: usize) -> Result<()> {
        check_device_memory(bytes, self.info())?;
        if self.is_simulated() {
            limits::check_memory(bytes * SIMULATED_MEMORY_FACTOR)
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_simulated_time(&self, seconds: f64) -> Result<()> {
        let seconds = seconds * self.schedules.runs();
        if !self.is_simulated() || self.forced || seconds <= patience::LIMIT.as_secs_f64() {
            return Ok(());
        }
        Err(patience::predicted_too_long(seconds))
    }
}

impl Deref for Device {
    type Target = runtime::Device;

    fn deref(&self) -> &runtime::Device {
        &self.runtime
    }
}

impl AsRef<Stream> for Device {
    fn as_ref(&self) -> &Stream {
        &self.runtime
    }
}

#[cfg(test)]
mod tests {
    use warplab_ops::ptx;
    use warplab_runtime::raw::{driver_is_too_old, gpu_is_too_old};

    use super::*;

    #[test]
    fn what_is_too_old_is_what_cannot_load_the_built_in_ptx() {
        let headers =
            [&ptx::TEACHING, &ptx::TURING, &ptx::AMPERE, &ptx::HOPPER].map(|it| it.module(""));
        assert_eq!([headers[0].sm, headers[1].sm], [75; 2]);
        let of_sm = |sm| gpu_is_too_old(&DeviceInfo { sm, ..Device::simulator().info().clone() });
        assert_eq!([61, 70, 75, 120].map(|sm| of_sm(sm).is_some()), [true, true, false, false]);
        // CUDA 12.x reads PTX up to 8.x.
        assert_eq!(headers.map(|it| it.version), [84; 4]);
        let drivers = ["11.8", "12.3", "12.4", "12.10", "13.0"].map(driver_is_too_old);
        assert_eq!(drivers.map(|why| why.is_some()), [true, true, false, false, false]);
    }
}
