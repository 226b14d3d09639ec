//! What watches a run without changing it. With no view attached, the cost is one untaken branch
//! for each instruction of a warp.

mod counters;
mod estimate;
mod recording;
mod trace;
mod traffic;
mod viewer;

pub use estimate::Profiler;
pub use viewer::Access;
use viewer::{Event, Viewer};

use std::any::Any;

use crate::checks::Storage;
use crate::lanes::Lanes;
use crate::report::Views;
use crate::threads::At;

/// The checks are always on. The views cost time, so they are asked for.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    pub counters: bool,
    pub estimate: bool,
    /// Trace the run, keeping this many rows.
    pub trace: Option<usize>,
    /// Record the run, in about this many bytes.
    pub record: Option<usize>,
    /// Trace and record this block alone. The others still run.
    pub only_block: Option<[u32; 3]>,
}

pub struct Viewers(Vec<Box<dyn Viewer>>);

impl Viewers {
    pub fn new(watch: Watch) -> Self {
        let mut all: Vec<Box<dyn Viewer>> = Vec::new();
        if watch.counters || watch.estimate {
            all.push(Box::<Profiler>::default());
        }
        // It finishes second, and takes its advice from the estimate.
        if watch.counters {
            all.push(Box::<counters::Counting>::default());
        }
        if let Some(rows) = watch.trace {
            all.push(Box::new(trace::Tracing::new(rows, watch.only_block)));
        }
        if let Some(touches) = watch.record {
            all.push(Box::new(recording::Recorder::new(touches, watch.only_block)));
        }
        Self(all)
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Only a run that is estimated has one.
    pub fn profiler(&mut self) -> &mut Profiler {
        let first: &mut dyn Any = self.0[0].as_mut();
        first.downcast_mut().expect("a sampled run is estimated")
    }

    pub fn each(&mut self, mut tell: impl FnMut(&mut dyn Viewer)) {
        self.0.iter_mut().for_each(|viewer| tell(viewer.as_mut()));
    }

    /// Tells each about the instruction in hand.
    #[inline(always)]
    pub fn tell(&mut self, at: At, lanes: Lanes, mut tell: impl FnMut(&mut dyn Viewer, &Event)) {
        if self.any() {
            let location = at.location_of(at.site());
            let event = Event { at, instruction: at.instruction, location, lanes };
            self.each(|viewer| tell(viewer, &event));
        }
    }

    pub fn finish(self, global: &Storage) -> Views {
        let mut views = Views::default();
        self.0.into_iter().for_each(|viewer| viewer.finish(global, &mut views));
        views
    }
}
