//! The arithmetic of a run, with each operand followed back to the element it was loaded from.

use super::place::Thread;
use warplab_ptx::Location;

/// Both lists are in the order of execution.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub multiply_adds: Vec<MultiplyAdd>,
    /// How many there were, of which the list keeps the first.
    pub total_multiply_adds: u64,
    pub stores: Vec<Store>,
    pub total_stores: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ElementValue {
    /// Buffers are numbered in the order in which they were added.
    pub buffer: usize,
    /// Row-major.
    pub index: usize,
    pub value: f64,
}

/// A product of two elements of buffers. Padding comes from no buffer, so its products are left out.
#[derive(Clone, Debug, PartialEq)]
pub struct MultiplyAdd {
    pub thread: Thread,
    /// The factor from the buffer that was added first.
    pub a: ElementValue,
    pub b: ElementValue,
    pub product: f64,
    /// The result of the addition that took the product in, or the product if none did.
    pub sum: f64,
    pub location: Location,
}

/// A write to an element of a buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub thread: Thread,
    /// How many elements this thread had stored before.
    pub pass: u32,
    pub target: ElementValue,
    /// The elements that the value was computed from, or the first two of them.
    pub sources: Vec<ElementValue>,
    /// Whether more elements went into it than `sources` holds.
    pub more_sources: bool,
    pub location: Location,
}
