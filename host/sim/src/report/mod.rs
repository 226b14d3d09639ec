//! What a simulated run tells its caller. All of it is plain data.

mod fault;
mod footprint;
mod pace;
mod place;
mod recording;
mod trace;

pub(crate) use fault::FREED;
pub use fault::{Action, Fault, FaultKind, Party, Target};
pub use footprint::Footprint;
pub use pace::Pace;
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
    /// Whether it ran to its end. Some faults let it.
    pub has_finished: bool,
    pub latent: Vec<Latent>,
    /// Whether another order of its threads could give another result, though none of them race.
    pub may_depend_on_order: bool,
    /// How many threads shared the work.
    pub cores: usize,
}

/// Undefined bytes that were copied into a buffer of no known type. They are a fault if the host reads them.
#[derive(Clone, Debug)]
pub struct Latent {
    /// Its address.
    pub buffer: u64,
    /// From the first of them to the last.
    pub bytes: std::ops::Range<usize>,
    pub fault: Fault,
}
