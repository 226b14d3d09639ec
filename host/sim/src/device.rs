//! The simulated GPU as its caller sees it: buffers, launches and a report.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::{Module, Report, Type};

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

/// A matrix as the copy engine sees it, in tiles whose rows are 128 bytes wide and swizzled.
#[derive(Clone, Copy, Debug)]
pub struct TensorMap {
    pub address: u64,
    pub element_bytes: u64,
    pub rows: u64,
    pub cols: u64,
    pub row_stride_bytes: u64,
    pub tile_rows: u64,
}

impl TensorMap {
    pub fn encode(&self) -> Vec<u8> {
        vec![0; 128]
    }
}

pub struct Device {}

impl Device {
    pub fn new(_options: Options) -> Self {
        Self {}
    }

    /// Returns the buffer's address.
    pub fn add_buffer(&mut self, _buffer: Buffer) -> u64 {
        0
    }

    /// Runs a kernel to its end, unless an earlier launch had a fault.
    pub fn launch(&mut self, _launch: &Launch) -> Result<()> {
        Err(Error::unsupported(1, "running"))
    }

    /// The contents of the buffer at an address that `add_buffer` gave.
    pub fn read(&self, _address: u64) -> &[u8] {
        &[]
    }

    pub fn finish(self) -> Report {
        Report::default()
    }
}
