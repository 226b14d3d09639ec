//! The built-in kernels as `cargo xtask build-ptx` compiled them, and what their launches are made of.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use warplab_ptx::launch::MAX_GRID;
use warplab_ptx::{Module, only_entry};
use warplab_runtime::raw::{Arg, Launch, blocks};

/// A file of PTX. It has dozens of kernels, which would take a driver seconds to compile, so each
/// becomes a module of its own when it is first used.
pub struct BuiltIn {
    pub text: &'static str,
    modules: Mutex<BTreeMap<String, Arc<Module>>>,
}

impl BuiltIn {
    const fn new(text: &'static str) -> Self {
        Self { text, modules: Mutex::new(BTreeMap::new()) }
    }

    pub fn module(&self, entry: &str) -> Arc<Module> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        modules.get(entry).cloned().unwrap_or_else(|| {
            let module = Module::parse(only_entry(self.text, entry)).expect("it is our own PTX");
            modules.insert(entry.to_owned(), module.clone());
            module
        })
    }
}

pub static TEACHING: BuiltIn = BuiltIn::new(warplab_kernels::TEACHING);
pub static SAFE: BuiltIn = BuiltIn::new(warplab_kernels::SAFE);
pub static STREAMING: BuiltIn = BuiltIn::new(warplab_kernels::STREAMING);
/// The tuned kernels, by the oldest generation of GPU that can run them: sm_75, sm_80 and sm_90a.
pub static TURING: BuiltIn = BuiltIn::new(warplab_kernels::TURING);
pub static AMPERE: BuiltIn = BuiltIn::new(warplab_kernels::AMPERE);
pub static HOPPER: BuiltIn = BuiltIn::new(warplab_kernels::HOPPER);
pub static ATTENTION: BuiltIn = BuiltIn::new(warplab_kernels::ATTENTION);
pub static ATTENTION_HOPPER: BuiltIn = BuiltIn::new(warplab_kernels::ATTENTION_HOPPER);

/// The devices that can run a kernel, by compute capability.
#[derive(Clone, Copy)]
pub enum Needs {
    AtLeast(u32),
    /// For `sm_90a`, whose instructions later GPUs do not have.
    Exactly(u32),
}

impl Needs {
    pub fn met_by(self, sm: u32) -> bool {
        match self {
            Self::AtLeast(least) => sm >= least,
            Self::Exactly(only) => sm == only,
        }
    }
}

impl fmt::Display for Needs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AtLeast(sm) => write!(f, "sm_{sm} or later"),
            Self::Exactly(sm) => write!(f, "sm_{sm}"),
        }
    }
}

/// A launch of one of these kernels, with no clusters and no dynamic shared memory.
pub fn launch(
    file: &BuiltIn,
    entry: impl Into<Cow<'static, str>>,
    grid: [u32; 3],
    block: [u32; 3],
    args: Vec<Arg>,
) -> Launch {
    let entry = entry.into();
    Launch { is_built_in: true, ..Launch::new(&file.module(&entry), entry, grid, block, args) }
}

/// For a kernel that has `block = ...`.
pub fn required_block(file: &BuiltIn, entry: &str) -> [u32; 3] {
    file.module(entry).entries[0].required_block.expect("the kernel names its block")
}

/// A row of `count` blocks of a kernel in [`STREAMING`].
pub fn streaming<const N: usize>(
    entry: &'static str,
    count: usize,
    block: [u32; 3],
    args: [&[Arg]; N],
) -> Launch {
    launch(&STREAMING, entry, [blocks(count, 1), 1, 1], block, args.concat())
}

/// A block of one row.
pub const fn row_of(threads: usize) -> [u32; 3] {
    [threads as u32, 1, 1]
}

/// Cuts `count` rows into ranges that one grid each can cover in y.
pub fn slabs(count: usize, per_block: u32) -> impl Iterator<Item = Range<usize>> {
    let most = MAX_GRID[1] as usize * per_block as usize;
    (0..count).step_by(most).map(move |start| start..count.min(start + most))
}

/// A `u32` argument, for a value that is known to fit.
pub fn number(value: usize) -> Arg {
    Arg::of(value as u32)
}

#[cfg(test)]
mod tests {
    use warplab_ptx::Entry;

    use super::*;

    #[test]
    fn a_kernel_is_whole_without_its_neighbours() {
        let files = [&TEACHING, &SAFE, &STREAMING, &TURING, &AMPERE, &HOPPER];
        for file in files.into_iter().chain([&ATTENTION, &ATTENTION_HOPPER]) {
            let whole = Module::parse(file.text).unwrap();
            for Entry { name, lines, .. } in &whole.entries {
                let alone = file.module(name);
                assert_eq!(alone.entry_names(), format!("`{name}`"));
                assert_eq!(alone.reachable(name).len(), whole.reachable(name).len());
                assert!(lines.clone().all(|line| alone.locate(line) == whole.locate(line)));
            }
        }
    }
}
