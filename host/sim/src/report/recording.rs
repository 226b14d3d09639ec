//! Every access to global and shared memory by the first blocks of a run, for drawing.

use super::fault::Action;
use super::place::Memory;
use warplab_ptx::Location;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// The buffers in the order in which they were added, then other arrays as they were touched.
    pub arrays: Vec<RecordedArray>,
    /// The lines that [`WarpAccess::location`] refers to.
    pub locations: Vec<Location>,
    pub blocks: Vec<BlockRecord>,
    /// How many blocks the run had.
    pub total_blocks: u64,
    /// Whether accesses were left out for want of room. The last block may then be incomplete.
    pub cut: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedArray {
    pub name: String,
    pub memory: Memory,
    /// PTX gives a shared array only a size, so it has one side, in elements as first accessed.
    pub shape: Vec<usize>,
    pub element_bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockRecord {
    /// Launches are numbered from zero.
    pub launch: usize,
    pub block: [u32; 3],
    /// The block's size in threads.
    pub size: [u32; 3],
    pub intervals: Vec<Interval>,
}

/// What a block did from one barrier to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interval {
    /// In the order of execution.
    pub requests: Vec<WarpAccess>,
    /// The barrier that ended it, in [`Recording::locations`]. The last interval has none.
    pub barrier: Option<usize>,
}

/// One memory instruction of one warp, on one array.
#[derive(Clone, Debug, PartialEq)]
pub struct WarpAccess {
    pub warp: u32,
    /// In [`Recording::locations`].
    pub location: usize,
    /// In [`Recording::arrays`].
    pub array: usize,
    pub action: Action,
    /// Sectors for global memory, wavefronts for shared.
    pub cost: u32,
    /// The least that as many bytes could cost.
    pub least_cost: u32,
    pub touches: Vec<Touch>,
}

/// One thread's access to one element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Touch {
    /// Numbered through the block, x fastest. The lane is this modulo 32.
    pub thread: u32,
    /// Row-major.
    pub index: i64,
    /// What was read or written, or what an atomic left. None if out of bounds or uninitialised.
    pub value: Option<f64>,
    /// The sector of the buffer, or the bank of shared memory.
    pub unit: i64,
    /// Among its launch's faults, if that fault first happened here.
    pub fault: Option<usize>,
}
