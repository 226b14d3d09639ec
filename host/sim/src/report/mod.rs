//! What a simulated run tells its caller. All of it is plain data.

mod counters;
mod estimate;
mod fault;
mod footprint;
mod place;
mod recording;
mod trace;

pub use counters::{Counters, Counts};
pub use estimate::{Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};
pub(crate) use fault::FREED;
pub use fault::{Action, Fault, FaultKind, Party, Target};
pub use footprint::Footprint;
pub(crate) use place::Position;
pub use place::{Memory, Thread};
pub use recording::{BlockRecord, Entry, Held, Means, Pattern, RecordedArray, Recording, Touch};
pub use trace::{ElementValue, MultiplyAdd, Store, Trace};

/// What came of one launch.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// What the kernel printed.
    pub printed: String,
    pub faults: Vec<Fault>,
    /// What is legal or harmless on a GPU, but is usually a mistake.
    pub warnings: Vec<Fault>,
    /// How many threads shared the work.
    pub cores: usize,
}

/// Each is present when [`Watch`](crate::Watch) asked for it.
#[derive(Clone, Debug, Default)]
pub struct Views {
    pub counters: Option<Counters>,
    pub estimate: Option<Estimate>,
    pub trace: Option<Trace>,
    pub recording: Option<Recording>,
}
