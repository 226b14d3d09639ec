//! From PTX text to instructions.
#![allow(dead_code)]

mod types;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use types::Type;

use crate::error::{Error, Result};

/// A parsed PTX file.
pub struct Module {
    /// The architecture in `.target`, such as `sm_90a`.
    pub target: String,
    /// The number in `target`.
    pub sm: u32,
    pub entries: Vec<Entry>,
    /// The paths in the `.file` table.
    pub files: Vec<Arc<str>>,
}

impl Module {
    /// Checks the syntax only, so PTX that the simulator cannot run still parses.
    pub fn parse(_text: &str) -> Result<Self> {
        Err(Error::unsupported(1, "parsing"))
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// The kernel's own source line for the instruction on a line of the PTX, counted from 1.
    pub fn source_of(&self, _ptx_line: u32) -> Option<Location> {
        None
    }
}

/// A kernel.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The static shared arrays that it, or a function that it calls, mentions.
    pub shared: Vec<SharedArray>,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub cluster: Option<[u32; 3]>,
    /// Where it stands in the PTX, from `.entry` to the closing brace, counted from 1.
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// `B8` for a struct passed by value.
    pub ty: Type,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub struct SharedArray {
    /// As in the source, where the symbol tells.
    pub name: String,
    pub bytes: usize,
}

/// A place in a kernel's source, or in its PTX when that has no line tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// As the `.file` table has it. None means the PTX itself.
    pub file: Option<Arc<str>>,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, and 0 when unknown.
    pub column: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file.as_deref().unwrap_or("PTX"), self.line)
    }
}
