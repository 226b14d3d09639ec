//! Which bytes a launch touched, for a caller that has to hold it against other work.

use std::ops::Range;

use super::fault::Action;

/// All that was done in one way to one buffer or variable. Bytes that were both read and written
/// are listed only as written.
#[derive(Clone, Debug, PartialEq)]
pub struct Footprint {
    pub address: u64,
    pub name: String,
    pub action: Action,
    /// Of bytes from its start: at least one, in order and apart.
    pub ranges: Vec<Range<usize>>,
}
