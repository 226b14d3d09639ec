//! What a profiled run tells its caller. All of it is plain data.

mod counters;
mod estimate;

pub use counters::{Counters, Counts};
pub use estimate::{Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};
