//! What a profiler in another crate is told of a run, and the parts of the simulator that it may read.

pub use crate::alu::{Function, Operation, Product};
pub use crate::kernel::pressure::likely_registers;
pub use crate::kernel::{Readers, instruction};
pub use crate::lanes::Lanes;
pub use crate::memory::{Offsets, RegionId, Request};
pub use crate::rows::Row;
pub use crate::threads::{Grid, WarpIds};
pub use crate::views::{Access, Event, MakeProfiler, Meter, Profiler, Reading, Viewer, traffic};
