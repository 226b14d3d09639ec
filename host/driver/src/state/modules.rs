//! Modules and their functions. A library is a module, and a kernel is a function, by the same handle.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use warplab_ptx::Module;

use super::Handle;

pub struct Loaded {
    /// None for a library, which serves every context.
    pub context: Option<Handle>,
    pub code: Code,
    pub functions: HashMap<String, Handle>,
    /// The addresses of those of its variables that the host has asked for.
    pub variables: Vec<u64>,
    /// The name of each `__managed__` one, and its address on the host.
    pub managed: Vec<(String, u64)>,
}

pub enum Code {
    /// The address of an image that nvcc's code has registered. Many are never used.
    Unread(u64),
    Read(Arc<Module>),
}

/// What a kernel's text says that it may do.
#[derive(Clone, Copy)]
pub struct Habits {
    pub fences_system: bool,
    /// Atomics at the system's scope, or volatile stores.
    pub may_set_flags: bool,
    pub uses_heap: bool,
    pub reads_clock: bool,
}

pub struct Function {
    pub module: Handle,
    pub name: String,
    /// What `cuFuncSetAttribute` has set.
    pub attributes: HashMap<u32, u32>,
    /// Worked out at its first launch.
    pub habits: Option<Habits>,
    /// For each thread, once the program has asked.
    pub registers: Option<u32>,
}

#[derive(Default)]
pub struct Modules {
    pub loaded: BTreeMap<Handle, Loaded>,
    /// The runtime names a function by the address of its stub in the program.
    pub functions: HashMap<Handle, Function>,
    /// And a variable by the address of its namesake there.
    pub symbols: HashMap<u64, (Handle, String)>,
    /// The PTX that each unfinished link has been given.
    pub links: HashMap<Handle, Vec<String>>,
}
