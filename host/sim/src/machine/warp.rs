//! What a warp has of its own.

use crate::checks::{InFlight, Knowledge, Taint};
use crate::deltas::Compressed;
use crate::threads::{Paths, Stacks, WarpIds};

#[derive(Default)]
pub struct Warp {
    pub ids: WarpIds,
    /// Its `%tid`.
    pub position: [Option<Compressed>; 3],
    pub paths: Paths,
    pub stacks: Stacks,
    pub taint: Taint,
    pub in_flight: InFlight,
    pub knowledge: Knowledge,
}
