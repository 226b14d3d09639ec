//! What a run did to global and shared memory, in order, for drawing.

use std::ops::Range;
use std::sync::Arc;

use warplab_ptx::{Location, Type};

use super::fault::Action;
use super::place::Memory;

/// Bytes of memory. None is one that nothing has written.
pub type Held = Arc<[Option<u8>]>;

/// The other parts refer to arrays, locations and blocks by their position here.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub arrays: Vec<RecordedArray>,
    pub locations: Vec<Location>,
    /// The first blocks, as far as there is room, and those with a fault.
    pub blocks: Vec<BlockRecord>,
    /// How many blocks were launched, and how many started before any fault ended their launch.
    pub total_blocks: u64,
    pub started_blocks: u64,
    /// In the order in which they happened.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedArray {
    pub name: String,
    pub memory: Memory,
    pub bytes: usize,
    /// Its offset in a block's shared memory, which decides the banks.
    pub start: u32,
    /// The number and the shape of a buffer whose type the host gave.
    pub buffer: Option<(usize, Vec<usize>)>,
    /// The host's word, or else a guess from what the kernel does with the values.
    pub element: Option<Type>,
    pub is_guess: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockRecord {
    /// Launches are numbered from zero.
    pub launch: usize,
    pub block: [u32; 3],
    /// The block's size in threads.
    pub size: [u32; 3],
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Start {
        block: usize,
    },
    /// One memory instruction of one warp, on one array.
    Access {
        block: usize,
        /// Whose shared memory it is. In a cluster, that may be another block's.
        owner: usize,
        pattern: Arc<Pattern>,
        /// The byte from which the pattern's offsets count.
        origin: i64,
        /// What was read or written, slot by slot. An atomic's slot then has what it found.
        values: Held,
    },
    Barrier {
        block: usize,
        location: usize,
    },
    /// This much is left out here, so the block's shared memory is no longer known.
    Gap {
        block: usize,
        accesses: u64,
        barriers: u64,
    },
    /// The start of a global array, after changes that are left out. The rest is not known.
    Contents {
        array: usize,
        bytes: Held,
    },
    /// These bytes of a global array may have changed, in ways that are left out.
    Lost {
        array: usize,
        bytes: Range<usize>,
    },
    /// A fault shows for the first time.
    Fault {
        block: usize,
        /// Among its launch's faults. None if it came to nothing, or is part of another.
        number: Option<usize>,
        /// If the last access showed it, the size of the elements that its target counts in.
        element_bytes: Option<usize>,
    },
    /// Where some of a warp's lanes were when a fault ended the launch.
    Stopped {
        block: usize,
        warp: usize,
        lanes: u32,
        location: usize,
        waits: bool,
    },
}

/// All that an access has in common with the same one in the next round of a loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub warp: usize,
    pub location: usize,
    pub array: usize,
    pub action: Action,
    pub means: Means,
    /// For each touch.
    pub bytes: usize,
    pub touches: Vec<Touch>,
    /// Sectors or wavefronts, and the fewest that could do. None where the counters count nothing.
    pub cost: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Means {
    Thread,
    /// `cp.async`, or TMA.
    Copy,
    TensorCores,
    /// Its bytes hold no value.
    Mbarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    /// The lane that made it or asked for it.
    pub lane: usize,
    pub offset: i64,
    /// Where its value is among the access's. None if it was out of bounds or misaligned.
    pub slot: Option<usize>,
    /// Whether another lane wanted another word of its bank at the same time.
    pub conflicts: bool,
}
