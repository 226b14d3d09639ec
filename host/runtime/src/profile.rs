//! Where a program's time on the device went.

use std::fmt;

use warplab_estimate::{Counters, Estimate};

use crate::backend::Measured;
use crate::units::{Seconds, thousands};

/// Some launches, each timed alone. It prints as a table of kernels.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// In order.
    pub launches: Vec<ProfiledLaunch>,
}

/// What one launch took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfiledLaunch {
    /// Its name in the PTX.
    pub kernel: String,
    /// As measured on a GPU, or else as estimated for an H100.
    pub seconds: f64,
    /// Memory traffic, bank conflicts and idle lanes. Only the simulator counts.
    pub counters: Option<Counters>,
    /// What limits it on an H100. Only the simulator estimates.
    pub estimate: Option<Estimate>,
}

/// All launches of one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelTime {
    /// Its name in the PTX.
    pub kernel: String,
    /// How many there were.
    pub calls: u64,
    /// Their sum.
    pub seconds: f64,
}

impl ProfiledLaunch {
    pub(crate) fn new(kernel: &str, measured: Measured) -> Self {
        let (seconds, counters, estimate) = match measured {
            Measured::Seconds(seconds) => (seconds, None, None),
            Measured::Watched(views) => {
                let seconds = views.estimate.as_ref().map_or(0.0, |it| it.seconds);
                (seconds, views.counters, views.estimate)
            }
        };
        Self { kernel: kernel.to_owned(), seconds, counters, estimate }
    }
}

impl Profile {
    /// Of all launches.
    pub fn seconds(&self) -> f64 {
        self.launches.iter().map(|launch| launch.seconds).sum()
    }

    /// The longest first.
    pub fn kernels(&self) -> Vec<KernelTime> {
        let mut totals = Totals::default();
        self.launches.iter().for_each(|launch| totals.add(launch));
        totals.longest_first()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut totals = Totals::default();
        self.launches.iter().for_each(|launch| totals.add(launch));
        totals.fmt(f)
    }
}

/// Takes no more room however long a program runs.
#[derive(Default)]
pub struct Totals {
    kernels: Vec<KernelTime>,
    is_estimated: bool,
}

impl Totals {
    pub fn add(&mut self, ProfiledLaunch { kernel, seconds, estimate, .. }: &ProfiledLaunch) {
        self.is_estimated |= estimate.is_some();
        match self.kernels.iter_mut().find(|it| it.kernel == *kernel) {
            Some(known) => {
                (known.calls, known.seconds) = (known.calls + 1, known.seconds + seconds)
            }
            None => self.kernels.push(KernelTime {
                kernel: kernel.clone(),
                calls: 1,
                seconds: *seconds,
            }),
        }
    }

    fn longest_first(&self) -> Vec<KernelTime> {
        let mut kernels = self.kernels.clone();
        kernels.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        kernels
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let all: f64 = self.kernels.iter().map(|it| it.seconds).sum();
        let width = self.kernels.iter().map(|it| it.kernel.len()).fold("kernel".len(), usize::max);
        let time = if self.is_estimated { "estimated for an H100" } else { "measured" };
        write!(f, "{:width$}  {:>9}  share  time, {time}", "kernel", "calls")?;
        for KernelTime { kernel, calls, seconds } in self.longest_first() {
            let (calls, share) = (thousands(calls), 100.0 * seconds / all);
            write!(f, "\n{kernel:width$}  {calls:>9}  {share:>4.0}%  {}", Seconds(seconds))?;
        }
        Ok(())
    }
}
