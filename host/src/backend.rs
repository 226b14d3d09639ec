//! What the GPU and the simulator have in common, and what comes back from either.

use warplab_estimate::Views;
use warplab_sim::{Fault, FaultKind};

use crate::bytes::Bytes;
use crate::error::Result;
use crate::plan::{BufferId, DeviceInfo};
use crate::scalar::Element;
use crate::validate::ValidPlan;

/// Something that executes PTX.
pub trait Backend: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Allocates the plan's buffers, makes its launches in order, and reads the results back.
    /// Stops at the first launch with a fault.
    fn run(&self, plan: &ValidPlan) -> Result<Outcome>;
}

#[derive(Default)]
pub struct Outcome {
    /// Indexed like the plan's, and empty for those that are not read back. After a fault, a GPU
    /// gives none.
    pub buffers: Vec<Bytes>,
    /// What the kernels printed.
    pub printed: String,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// Only the simulator fills these in.
    pub views: Views,
    /// Whether only enough of the plan ran for an estimate. There are then no buffers.
    pub is_sample: bool,
    /// Whether a fault ended a simulated launch.
    pub is_cut_short: bool,
    /// Whether a simulated kernel's atomics could give another result in another order.
    pub may_depend_on_order: bool,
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

    /// Whether the kernels ran without a fault, and set any of this zeroed buffer.
    pub fn has_raised(&self, flag: BufferId) -> bool {
        // A kernel that refuses its input need not write a result.
        self.faults.iter().all(|fault| fault.kind == FaultKind::Unwritten)
            && !self.is_sample
            && self.buffers[flag.0].as_slice::<u8>().iter().any(|&byte| byte != 0)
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

/// What a plan is timed against, on a GPU.
pub enum Rival<'a> {
    /// The driver's copy, reading and writing this many bytes in all.
    Copy(usize),
    /// cuBLAS's product of the plan's first two buffers. The shape is rows, inner, cols.
    Cublas(Element, [usize; 3], Math),
    Plan(&'a ValidPlan<'a>),
}

/// How cuBLAS multiplies.
#[derive(Clone, Copy, PartialEq)]
pub enum Math {
    /// As our kernels do: the inputs as they are, and every sum in f32.
    F32,
    /// With f32 inputs cut to 11 bits, for the tensor cores.
    Tf32,
}

pub struct Contest {
    /// What the plan's first run gave, and the rival's. cuBLAS has one buffer, and a copy has none.
    pub outcomes: [Outcome; 2],
    /// What each side took in each round. Empty after a fault.
    pub seconds: [Vec<f64>; 2],
}
