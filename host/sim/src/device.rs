//! The simulated GPU as its caller sees it: buffers, launches and a report.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::machine::{self, BufferInfo, Region};
use crate::observers::{Findings, Observers, unwritten};
use crate::{Memory, Module, Report, Type, address};

/// The simulator presents itself as an H100.
pub const SM: u32 = 90;
pub const MULTIPROCESSORS: u32 = 132;
pub const MAX_SHARED_BYTES: u32 = 227 * 1024;

/// See [`Options::budget`].
pub const DEFAULT_BUDGET: u64 = 100_000_000;

/// Gives the text of a file named in the PTX's `.file` table.
pub type Sources = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// Told, many times a second, how many of a launch's blocks have finished and how many it has.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// The checks are always on. The views cost time, so they are asked for.
#[derive(Clone)]
pub struct Options {
    /// How many warp instructions may run without a block finishing, before that is a timeout.
    pub budget: u64,
    pub counters: bool,
    /// Trace the run, keeping this many rows.
    pub trace: Option<usize>,
    /// Record the run, keeping this many touches.
    pub record: Option<usize>,
    /// Trace and record this block alone. The others still run.
    pub only_block: Option<[u32; 3]>,
    /// For the names of arrays that `shared_array!` made, which only the source knows.
    pub sources: Option<Sources>,
    pub progress: Option<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            budget: DEFAULT_BUDGET,
            counters: false,
            trace: None,
            record: None,
            only_block: None,
            sources: None,
            progress: None,
        }
    }
}

/// A row-major array in global memory.
pub struct Buffer<'a> {
    pub name: &'a str,
    pub element: Type,
    pub shape: &'a [usize],
    pub contents: Contents<'a>,
}

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Bytes(&'a [u8]),
    Zeros,
    Uninitialised,
    /// Uninitialised, and a fault unless every element is written by the end.
    Output,
}

pub struct Launch<'a> {
    pub module: &'a Module,
    pub entry: &'a str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The little-endian bytes of each parameter.
    pub arguments: &'a [Vec<u8>],
}

pub struct Device {
    state: State,
    buffers: usize,
}

/// What outlives a launch.
#[derive(Default)]
pub(crate) struct State {
    pub options: Options,
    pub regions: Vec<Region>,
    /// Each module's identity, and the addresses of those of its variables that exist.
    pub modules: Vec<(Arc<()>, Vec<u64>)>,
    /// How much `malloc` has handed out, and the regions that `free` has taken back.
    pub heap_bytes: usize,
    pub freed: VecDeque<usize>,
    pub printed: String,
    pub findings: Findings,
    pub observers: Observers,
}

impl Device {
    pub fn new(options: Options) -> Self {
        let observers = Observers::new(&options);
        Self { state: State { options, observers, ..State::default() }, buffers: 0 }
    }

    /// Returns the buffer's address.
    pub fn add_buffer(&mut self, Buffer { name, element, shape, contents }: Buffer) -> u64 {
        let bytes = element.bytes() * shape.iter().product::<usize>();
        let mut region = match contents {
            Contents::Bytes(given) => Region::holding(name, Memory::Global, given.to_vec()),
            Contents::Zeros => Region::holding(name, Memory::Global, vec![0; bytes]),
            Contents::Uninitialised | Contents::Output => {
                Region::uninitialised(name, Memory::Global, bytes)
            }
        };
        let must_be_written = matches!(contents, Contents::Output);
        region.buffer = Some(BufferInfo {
            number: self.buffers,
            element,
            shape: shape.to_vec(),
            must_be_written,
            first_write: None,
        });
        self.buffers += 1;
        self.state.regions.push(region);
        address::of_region(self.state.regions.len() - 1)
    }

    /// Runs a kernel to its end, unless an earlier launch had a fault.
    pub fn launch(&mut self, launch: &Launch) -> Result<()> {
        let module = launch.module;
        let Some(entry) = module.entry(launch.entry) else {
            let names: Vec<_> = module.entries.iter().map(|entry| &entry.name[..]).collect();
            return Err(Error::Invalid(format!(
                "the PTX has no entry `{}`, only: {}",
                launch.entry,
                names.join(", ")
            )));
        };
        if module.sm > SM {
            return Err(Error::Unsupported(format!(
                "the PTX is for {}, and the simulator is an H100 (sm_{SM})",
                module.target
            )));
        }
        if self.state.findings.len() > 0 {
            return Ok(());
        }
        self.state.observers.each(|observer| observer.launching(launch));
        machine::launch(launch, entry, &mut self.state)
    }

    /// The contents of the buffer at an address that `add_buffer` gave.
    pub fn read(&self, address: u64) -> &[u8] {
        machine::bytes_from(&self.state.regions, address).unwrap_or_default()
    }

    pub fn finish(self) -> Report {
        let State { regions, printed, findings, observers, .. } = self.state;
        let (mut faults, reports) = findings.conclude();
        // After any other fault, gaps in the output are no news.
        if faults.is_empty() {
            faults.extend(regions.iter().filter_map(unwritten));
        }
        Report { printed, faults, views: observers.finish(&regions, &reports) }
    }
}
