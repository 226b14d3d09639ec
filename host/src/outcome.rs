//! What a task would do, and what came of it.

use warplab_estimate::Views;
use warplab_runtime::raw::Description;
use warplab_sim::{Fault, FaultKind};

use crate::array::Array;
use crate::bytes::Bytes;
use crate::work::Work;

/// What a dry run of a task showed.
#[derive(Clone, Default)]
pub struct Outline {
    /// In the order of their allocation, so the given arrays come first.
    pub buffers: Vec<Description>,
    /// Places among those. The work's results come last.
    pub copied_back: Vec<usize>,
    /// Its buffers are the dry run's, and hold nothing.
    pub work: Work,
}

impl Outline {
    /// Of all its buffers.
    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(Description::bytes).sum()
    }

    /// One of its buffers, with these bytes.
    pub fn array(&self, place: usize, bytes: Bytes) -> Array {
        let Description { element, ref shape, .. } = self.buffers[place];
        Array {
            element: element.expect("a task's arrays hold numbers"),
            shape: shape.clone(),
            bytes,
        }
    }

    fn results(&self, mut bytes_of: impl FnMut(usize) -> Option<Bytes>) -> Option<Vec<Array>> {
        let places = &self.copied_back[self.copied_back.len() - self.work.results.len()..];
        places.iter().map(|&place| Some(self.array(place, bytes_of(place)?))).collect()
    }
}

#[derive(Default)]
pub struct Outcome {
    pub outline: Outline,
    /// Indexed like the outline's, and empty for those that are not copied back. After a fault, a GPU
    /// gives none.
    pub buffers: Vec<Bytes>,
    /// What the kernels printed.
    pub printed: String,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// Only the simulator fills these in.
    pub views: Views,
    /// Whether only enough of the task ran for an estimate. There are then no buffers.
    pub is_sample: bool,
    /// Whether a fault ended a simulated launch.
    pub is_cut_short: bool,
    /// Whether a simulated kernel's atomics could give another result in another order.
    pub may_depend_on_order: bool,
    /// Whether the work's fallback did it.
    pub has_fallen_back: bool,
    /// That of the order in which it failed, if it passed in the usual one.
    pub seed: Option<u64>,
}

impl Outcome {
    /// Makes a fault of each write to an input, for a kernel whose operation says what its inputs are.
    pub fn forbid_written_inputs(&mut self) {
        let written = self.warnings.extract_if(.., |it| it.kind == FaultKind::InputWritten);
        self.faults.extend(written.map(|mut fault| {
            fault.cure =
                Some("leave the inputs as they are: whoever launched it may use them again");
            fault
        }));
    }

    /// Where a result has been found right, so are its NaNs.
    pub fn excuse_nans(&mut self, is_right: impl Fn(&str) -> bool) {
        let is_in_right_result =
            |it: &Fault| it.target.as_ref().is_some_and(|at| is_right(&at.array));
        self.warnings.retain(|it| !(it.kind == FaultKind::NotANumber && is_in_right_result(it)));
    }

    /// None if nothing came back, as from a GPU after a fault.
    pub fn take_results(&mut self) -> Option<Vec<Array>> {
        let Self { outline, buffers, .. } = self;
        outline.results(|place| buffers.get_mut(place).map(std::mem::take))
    }

    pub fn results(&self) -> Option<Vec<Array>> {
        self.outline.results(|place| self.buffers.get(place).cloned())
    }
}

/// Adds the warnings that earlier launches or cases have not given already.
pub fn add_new(known: &mut Vec<Fault>, warnings: Vec<Fault>) {
    let gist = |it: &Fault| (it.kind, it.location.clone(), it.target.clone().map(|at| at.array));
    for warning in warnings {
        if !known.iter().any(|old| gist(old) == gist(&warning)) {
            known.push(warning);
        }
    }
}
