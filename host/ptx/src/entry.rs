//! What a kernel declares to whoever launches it.

use std::ops::{Range, RangeInclusive};

use crate::types::Type;

/// A kernel.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The static shared arrays that it, or a function that it calls, mentions.
    pub shared: Vec<SharedArray>,
    /// What those take, with the gaps that their alignments leave.
    pub static_shared_bytes: u64,
    /// What it says that it needs of a launch, as a kernel of the kit does whose arrays are large.
    pub dynamic_shared_bytes: u32,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub cluster: Option<[u32; 3]>,
    /// `.minnctapersm`
    pub blocks_at_once: Option<u32>,
    /// `.maxnreg`
    pub max_registers: Option<u32>,
    /// Whether it looks for the barrier of the whole grid, which only a cooperative launch provides.
    pub syncs_grid: bool,
    /// Whether it waits by itself for the kernel before it, and so may be started while that one runs.
    pub waits_for_prior_grid: bool,
    /// Where it stands in the PTX, from `.entry` to the closing brace, counted from 1.
    pub lines: RangeInclusive<u32>,
    /// The same in bytes.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// `B8` for a struct passed by value.
    pub ty: Type,
    pub bytes: usize,
    pub align: usize,
}

impl Parameter {
    /// As the PTX has it: `u64`, or `b8[16]` for a struct.
    pub fn type_name(&self) -> String {
        match self.bytes / self.ty.bytes() {
            1 => self.ty.to_string(),
            count => format!("{}[{count}]", self.ty),
        }
    }
}

#[derive(Clone, Debug)]
pub struct SharedArray {
    /// As in the source, where the symbol tells.
    pub name: String,
    pub bytes: usize,
}
