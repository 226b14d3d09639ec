//! What a GPU and the simulator have in common, in terms of addresses and bytes.

use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warplab_estimate::Views;
use warplab_ptx::{Module, ValidLaunch};
use warplab_sim::{Fault, Findings, Loan};

use crate::element::Element;
use crate::error::{Error, Result};
use crate::report::{self, Level, Texts};
use crate::tiles::Tiles;

/// What choosing a kernel and checking a launch need to know about a device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Such as `NVIDIA H100 80GB HBM3` or `simulated H100`.
    pub name: String,
    /// Compute capability as in `sm_90`: major × 10 + minor.
    pub sm: u32,
    /// How many SMs it has.
    pub sm_count: u32,
    /// For one block.
    pub max_shared_bytes: u32,
    /// In all.
    pub memory_bytes: u64,
}

/// PTX lets the driver fuse a multiplication and an addition that state no rounding, and does not say
/// when it will. The simulator rounds each instruction.
#[derive(Clone, Copy)]
pub enum Fusing {
    /// For the simulator's bits.
    Forbidden,
    /// For the time that the PTX takes in any other program.
    Allowed,
}

/// A row-major array in global memory, without its values.
#[derive(Clone, Debug)]
pub struct Description {
    /// For reports.
    pub name: String,
    /// None for a type that is no number.
    pub element: Option<Element>,
    /// Of one element.
    pub element_bytes: usize,
    /// Outermost first.
    pub shape: Vec<usize>,
    /// Whether kernels are only meant to read it.
    pub is_input: bool,
}

impl Description {
    /// Saturates, so that an absurd shape is refused as too large instead of wrapping.
    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element_bytes, |bytes, &side| bytes.saturating_mul(side))
    }
}

/// What a new buffer holds.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// A copy of these.
    Bytes(&'a [u8]),
    /// The same, and in the simulator a kernel that writes to it gets a warning.
    Input(&'a [u8]),
    /// In every byte.
    Zeros,
    /// On a GPU, whatever was there. The simulator reports a read of it.
    Uninitialised,
}

/// A backend's name for a stream. Its work is done in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue(pub usize);

/// A backend's name for an event, a loaded kernel or a graph.
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub usize);

/// Work that a queue can take, as often as it is given it.
#[derive(Clone)]
pub enum Command {
    Launch(ReadyLaunch),
    Fill { address: u64, bytes: usize, value: u8 },
    Copy { from: u64, to: u64, bytes: usize },
}

/// A launch that suits its kernel and the device, with its parameters as bytes.
#[derive(Clone)]
pub struct ReadyLaunch {
    pub valid: ValidLaunch,
    pub kernel: Handle,
    /// One after the other, each as long as the entry says.
    pub parameters: Vec<u8>,
    pub starts_early: bool,
    pub is_built_in: bool,
    pub sources: Sources,
    /// What the kernel calls the buffers at these addresses. Only the simulator is told.
    pub names: Vec<(u64, &'static str)>,
}

/// The name and the text of each file that a module's line tables name.
pub type Sources = &'static [(&'static str, &'static str)];

impl ReadyLaunch {
    pub fn each_parameter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.parameters[..];
        let sizes = self.valid.entry().parameters.iter().map(|parameter| parameter.bytes);
        sizes.map(move |bytes| rest.split_off(..bytes).expect("they were encoded at these sizes"))
    }
}

/// Where the faults of a launch lie.
#[derive(Clone, Default)]
pub struct Origin {
    pub module: Option<Arc<Module>>,
    pub sources: Sources,
}

impl Origin {
    pub fn of(launch: &ReadyLaunch) -> Self {
        Self { module: Some(launch.valid.module().clone()), sources: launch.sources }
    }

    pub fn render(&self, level: Level, fault: &Fault) -> String {
        let read = |name: &str| match self.sources.iter().find(|(file, _)| *file == name) {
            Some((_, text)) => Some((*text).to_owned()),
            None => std::fs::read_to_string(name).ok(),
        };
        let ptx = self.module.as_ref().map_or("", |module| &module.text);
        let texts =
            Texts { ptx, ptx_name: "PTX", read: &read, without_source: None, is_coloured: false };
        report::render(level, fault, Vec::new(), None, &texts)
    }

    pub fn error(&self, faults: Vec<Fault>) -> Error {
        let reports: Vec<_> = faults.iter().map(|it| self.render(Level::ERROR, it)).collect();
        Error::Fault { faults, report: reports.join("\n\n") }
    }
}

/// Something that holds memory and executes PTX. The defaults suit one that does all work at once.
///
/// Whoever calls it sees to it that ranges lie within allocations, and that queues keep out of each
/// other's way.
pub trait Backend: Send + Sync {
    fn allocate(&self, description: Description, start: Start) -> Result<Allocated>;

    /// Work that is on its way may still use it.
    fn free(&self, address: u64, bytes: usize);

    /// The bytes may change as soon as this returns.
    fn write(&self, queue: Queue, address: u64, bytes: &[u8]) -> Result<()>;

    /// Waits for the queue. It writes nothing but initialised bytes, and all of them unless it fails.
    fn read(&self, queue: Queue, address: u64, bytes: &mut [MaybeUninit<u8>]) -> Result<()>;

    /// The same with no copy, if its memory is the host's.
    fn lend(&self, _address: u64, _bytes: usize) -> Option<Loan> {
        None
    }

    /// A fault, if it is known that nothing has written some of these bytes.
    fn unwritten(&self, _address: u64, _bytes: usize) -> Option<Error> {
        None
    }

    /// Fills the start of a module's variable, by its position among them.
    fn set_variable(&self, queue: Queue, variable: Variable, bytes: &[u8]) -> Result<()>;

    /// The 128 bytes of a tensor map.
    fn encode_map(&self, tiles: Tiles, address: u64, element_bytes: usize) -> Result<Vec<u8>>;

    /// Does what has to be done once before such a launch.
    fn load(&self, _: &ValidLaunch) -> Result<Handle> {
        Ok(Handle(0))
    }

    /// Only the simulator has findings.
    fn submit(&self, queue: Queue, command: &Command) -> Result<Option<Findings>>;

    /// Submits a launch and waits for it. Also gives its time, or the views that estimate it.
    fn measure(&self, queue: Queue, launch: &Command) -> Result<(Option<Findings>, Measured)>;

    /// What the simulator's settings asked it to watch.
    fn take_views(&self) -> Views {
        Views::default()
    }

    fn synchronize(&self, _: Queue) -> Result<()> {
        Ok(())
    }

    /// It lasts as long as the backend.
    fn new_queue(&self) -> Result<Queue> {
        Ok(Queue(0))
    }

    /// Marks the end of the queue's work so far.
    fn new_event(&self, _: Queue) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// Has a queue, or else the host, wait for an event.
    fn wait_for(&self, _: Option<Queue>, _event: Handle) -> Result<()> {
        Ok(())
    }

    /// Both have been waited for.
    fn seconds_between(&self, _start: Handle, _end: Handle) -> Result<f64> {
        Ok(0.0)
    }

    fn drop_event(&self, _: Handle) {}

    /// Makes one thing of many commands, if that is quicker to submit.
    fn new_graph(&self, _: &[Command]) -> Result<Option<Handle>> {
        Ok(None)
    }

    fn submit_graph(&self, _: Queue, _graph: Handle) -> Result<()> {
        Ok(())
    }

    fn drop_graph(&self, _: Handle) {}
}

pub struct Allocated {
    pub address: u64,
    /// Whether it holds what it should start as. If not, that is for the caller to put there.
    pub is_started: bool,
}

pub struct Variable<'a> {
    pub module: &'a Arc<Module>,
    pub position: usize,
    /// That of its values, if they are all of one.
    pub element: Option<Element>,
}

pub enum Measured {
    Seconds(f64),
    Watched(Box<Views>),
}

/// A panic in one thread leaves nothing half done that the others could not go on from.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
