//! Attaching the profiler to a simulator, and collecting what it saw.

use std::any::Any;

use warplab_sim::profiling::MakeProfiler;
use warplab_sim::{Recording, Trace};

use crate::profiler::Profiler;
use crate::report::{Counters, Estimate};

/// For [`Watch::profiler`](warplab_sim::Watch::profiler). It always makes an estimate.
pub fn profiler(with_counters: bool) -> MakeProfiler {
    if with_counters {
        || Box::new(Profiler::counting(false))
    } else {
        || Box::<Profiler>::default()
    }
}

/// The same where only the counters are wanted. Its estimate, from which their advice comes, is
/// from a small sample, so that the launch can run at nearly full speed.
pub fn counter() -> MakeProfiler {
    || Box::new(Profiler::counting(true))
}

/// Each is present when the simulator's settings asked for it.
#[derive(Clone, Debug, Default)]
pub struct Views {
    pub counters: Option<Counters>,
    pub estimate: Option<Estimate>,
    pub trace: Option<Trace>,
    pub recording: Option<Recording>,
}

impl From<warplab_sim::Views> for Views {
    fn from(warplab_sim::Views { trace, recording, profiler }: warplab_sim::Views) -> Self {
        let ours = profiler.and_then(|it| (it as Box<dyn Any>).downcast::<Profiler>().ok());
        let (estimate, counters) = ours.map(|profiler| profiler.total()).unzip();
        Self { counters: counters.flatten(), estimate, trace, recording }
    }
}
