//! A GPU or the simulator, behind the checks that every plan goes through.

use warplab_ptx::launch::volume;
use warplab_sim::Settings;

use crate::backend::{Backend, Outcome};
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::plan::{Buffer, DeviceInfo, Plan};
use crate::simulator::{SimBackend, rehearsal};
use crate::validate::{self, ValidPlan};
use crate::{limits, units};

/// The longest that a simulated run is expected to take before it is refused.
const SIMULATED_SECONDS: f64 = 120.0;
/// Threads a second that the simulator gets through when they do next to nothing.
const SIMULATED_THREAD_RATE: f64 = 8e6;

/// The simulator's copy of the buffers and its checks' records take up to this many times their size.
const SIMULATED_MEMORY_FACTOR: usize = 6;

/// A GPU, or the simulator. It can be shared among threads.
pub struct Device {
    backend: Box<dyn Backend>,
    simulated: bool,
    forced: bool,
}

impl Device {
    /// The GPU when one answers, and the simulator otherwise.
    pub fn open() -> Self {
        Self::gpu().unwrap_or_else(|_| Self::simulator())
    }

    /// The first GPU.
    ///
    /// # Errors
    /// [`Error::Unsupported`] when there is no driver or no GPU.
    pub fn gpu() -> Result<Self> {
        Ok(Self { backend: Box::new(Gpu::open()?), simulated: false, forced: false })
    }

    /// The simulator, which presents itself as an H100 and finds races and other faults.
    pub fn simulator() -> Self {
        Self::simulator_with(Settings::default())
    }

    pub(crate) fn simulator_with(settings: Settings) -> Self {
        Self { backend: Box::new(SimBackend::new(settings)), simulated: true, forced: false }
    }

    /// Lets the simulator take on jobs that it would refuse as too long.
    #[must_use]
    pub fn forced(self) -> Self {
        Self { forced: true, ..self }
    }

    /// Such as `NVIDIA H100 80GB HBM3` or `simulated H100`.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Whether this is the simulator. Only the simulator finds faults that leave the result right.
    pub fn is_simulated(&self) -> bool {
        self.simulated
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    pub(crate) fn run(&self, plan: &Plan) -> Result<Outcome> {
        let valid = ValidPlan::new(plan, self.info())?;
        let threads = plan
            .launches
            .iter()
            .map(|launch| (volume(launch.grid) * volume(launch.block).next_multiple_of(32)) as f64);
        self.check_simulated_time(threads.sum::<f64>() / SIMULATED_THREAD_RATE)?;
        self.check_memory(plan.buffers.iter().map(Buffer::bytes).sum())?;
        let mut outcome = self.backend.run(&valid)?;
        if plan.is_foreign && !self.simulated {
            outcome.warnings.extend(rehearsal::type_warnings(plan));
        }
        Ok(outcome)
    }

    /// Refuses buffers of this size in all, if they do not fit.
    pub(crate) fn check_memory(&self, bytes: usize) -> Result<()> {
        validate::device_memory(bytes, self.info())?;
        if self.simulated { limits::check_memory(bytes * SIMULATED_MEMORY_FACTOR) } else { Ok(()) }
    }

    pub(crate) fn check_simulated_time(&self, seconds: f64) -> Result<()> {
        if !self.simulated || self.forced || seconds <= SIMULATED_SECONDS {
            return Ok(());
        }
        let time = units::roughly(seconds);
        Err(Error::Unsupported(format!(
            "this is too large for the simulator, which would take about {time}; use a smaller \
             size or a GPU, or go ahead anyway with --force"
        )))
    }
}
