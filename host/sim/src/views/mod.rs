//! What watches a run without changing it. With no view attached, the cost is one untaken branch
//! for each instruction of a warp.

mod recording;
mod trace;
pub mod traffic;
mod viewer;

pub use viewer::{Access, Event, Profiler, Viewer, Views};

use crate::checks::Storage;
use crate::lanes::Lanes;
use crate::threads::At;

pub type MakeProfiler = fn() -> Box<dyn Profiler>;

/// The checks are always on. The views cost time, so they are asked for.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    pub profiler: Option<MakeProfiler>,
    /// Trace the run, keeping this many rows.
    pub trace: Option<usize>,
    /// Record the run, in about this many bytes.
    pub record: Option<usize>,
    /// Trace and record this block alone. The others still run.
    pub only_block: Option<[u32; 3]>,
}

pub struct Viewers {
    profiler: Option<Box<dyn Profiler>>,
    others: Vec<Box<dyn Viewer>>,
}

impl Viewers {
    pub fn new(watch: Watch) -> Self {
        let mut others: Vec<Box<dyn Viewer>> = Vec::new();
        if let Some(rows) = watch.trace {
            others.push(Box::new(trace::Tracing::new(rows, watch.only_block)));
        }
        if let Some(touches) = watch.record {
            others.push(Box::new(recording::Recorder::new(touches, watch.only_block)));
        }
        Self { profiler: watch.profiler.map(|make| make()), others }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.profiler.is_some() || !self.others.is_empty()
    }

    pub fn profiler(&mut self) -> &mut dyn Profiler {
        self.profiler.as_deref_mut().expect("a sampled run has a profiler")
    }

    pub fn each(&mut self, mut tell: impl FnMut(&mut dyn Viewer)) {
        self.profiler.iter_mut().for_each(|profiler| tell(profiler.as_mut()));
        self.others.iter_mut().for_each(|viewer| tell(viewer.as_mut()));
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
        let mut views = Views { profiler: self.profiler, ..Views::default() };
        self.others.into_iter().for_each(|viewer| viewer.finish(global, &mut views));
        views
    }
}
