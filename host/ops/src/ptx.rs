//! The built-in kernels as `cargo xtask build-ptx` compiled them, and what their launches are made of.
//! Each file is parsed on first use.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use warplab_ptx::Module;
use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::raw::{Arg, Launch, blocks};

pub type BuiltIn = LazyLock<Arc<Module>>;

macro_rules! built_in {
    ($name:ident) => {
        LazyLock::new(|| Module::parse(warplab_kernels::$name).expect("it is our own PTX"))
    };
}

pub static TEACHING: BuiltIn = built_in!(TEACHING);
pub static SAFE: BuiltIn = built_in!(SAFE);
pub static STREAMING: BuiltIn = built_in!(STREAMING);
/// The tuned kernels, by the oldest generation of GPU that can run them: sm_75, sm_80 and sm_90a.
pub static TURING: BuiltIn = built_in!(TURING);
pub static AMPERE: BuiltIn = built_in!(AMPERE);
pub static HOPPER: BuiltIn = built_in!(HOPPER);
pub static ATTENTION: BuiltIn = built_in!(ATTENTION);
pub static ATTENTION_HOPPER: BuiltIn = built_in!(ATTENTION_HOPPER);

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
    module: &Arc<Module>,
    entry: impl Into<Cow<'static, str>>,
    grid: [u32; 3],
    block: [u32; 3],
    args: Vec<Arg>,
) -> Launch {
    Launch { is_built_in: true, ..Launch::new(module, entry, grid, block, args) }
}

/// For a kernel that has `block = ...`.
pub fn required_block(module: &Module, entry: &str) -> [u32; 3] {
    module.entry(entry).ok().and_then(|it| it.required_block).expect("the kernel names its block")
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
    use super::*;

    #[test]
    fn a_kernel_is_whole_without_its_neighbours() {
        for module in [&TEACHING, &SAFE, &STREAMING, &TURING, &AMPERE, &HOPPER] {
            let entry = &module.entries[1].name;
            let alone = Module::parse(module.with_only(entry)).unwrap();
            assert_eq!(alone.entry_names(), format!("`{entry}`"));
            assert_eq!(alone.reachable(entry).len(), module.reachable(entry).len());
        }
    }
}
