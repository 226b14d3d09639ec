//! What watches a run without changing it. With no view attached, the cost is one untaken branch
//! for each instruction of a warp.

mod meter;
mod recording;
mod trace;
pub mod traffic;
mod viewer;

pub use meter::{Meter, Reading};
pub use viewer::{Access, Event, Profiler, Viewer, Views};

use rustc_hash::FxHashSet;
use warplab_ptx::ValidLaunch;

use crate::checks::Storage;
use crate::kernel::instruction::Program;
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
    /// For the attempt in hand, if the profiler wants counts.
    pub meter: Option<Box<Meter>>,
    /// A rough profiler, once it has had its sample of the running launch.
    resting: Option<Box<dyn Profiler>>,
    /// The launches that it has had a sample of: the kernel's name, the grid and the block.
    sampled: FxHashSet<(String, [[u32; 3]; 2])>,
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
        let (meter, resting, sampled) = Default::default();
        Self { profiler: watch.profiler.map(|make| make()), others, meter, resting, sampled }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.profiler.is_some() || !self.others.is_empty()
    }

    /// Whether any wants the operands and the result of arithmetic.
    #[inline(always)]
    pub fn want_values(&self) -> bool {
        !self.others.is_empty()
    }

    pub fn profiler(&mut self) -> &mut dyn Profiler {
        self.profiler.as_deref_mut().expect("a sampled run has a profiler")
    }

    /// Whether all that watches would be content with a sample.
    pub fn are_rough(&self) -> bool {
        self.others.is_empty() && self.profiler.as_ref().is_some_and(|it| it.is_rough())
    }

    /// Says whether a rough profiler has had no sample of its like, and takes it that it now gets one.
    pub fn is_new(&mut self, launch: &ValidLaunch) -> bool {
        let shape = launch.configuration();
        self.sampled.insert((launch.entry().name.clone(), [shape.grid, shape.block]))
    }

    /// Leaves the profiler out of the rest of the launch.
    pub fn rest(&mut self) {
        self.resting = self.profiler.take();
    }

    /// Before each attempt at a launch.
    pub fn reset_meter(&mut self, program: &Program) {
        let is_wanted = self.profiler.iter().chain(&self.resting).any(|it| it.wants_counts());
        self.meter = is_wanted.then(|| Meter::for_instructions(program.code.len()).into());
    }

    /// After the last.
    pub fn end_launch(&mut self, program: &Program) {
        self.profiler = self.profiler.take().or(self.resting.take());
        if let Some(meter) = self.meter.take() {
            self.profiler().counted(program, *meter);
        }
    }

    pub fn replace_profiler(&mut self, watch: Watch) -> Option<Box<dyn Profiler>> {
        std::mem::replace(&mut self.profiler, watch.profiler.map(|make| make()))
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
