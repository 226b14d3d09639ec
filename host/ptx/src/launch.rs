//! The limits of a launch: those of CUDA, and those that a kernel declares for itself.

use std::sync::Arc;

use crate::entry::Entry;
use crate::error::{Invalid, Result};
use crate::module::Module;
use crate::syntax::Space;

pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_BLOCK_THREADS: u128 = 1024;
pub const MAX_CLUSTER_BLOCKS: usize = 8;
/// For a kernel that opts out of running on every GPU.
pub const MAX_LARGE_CLUSTER_BLOCKS: usize = 16;
/// More has to be dynamic, unless the target is one such as `sm_90a`, for a single architecture.
const MAX_STATIC_SHARED_BYTES: u64 = 48 << 10;
pub const DEFAULT_STACK_BYTES: usize = 1 << 10;
pub const DEFAULT_HEAP_BYTES: usize = 8 << 20;
const MAX_CONSTANT_BYTES: u64 = 64 << 10;
/// The first version of the PTX ISA to have each target.
const TARGETS: [(&str, u32); 8] = [
    ("sm_70", 60),
    ("sm_72", 61),
    ("sm_75", 63),
    ("sm_80", 70),
    ("sm_86", 71),
    ("sm_89", 78),
    ("sm_90", 78),
    ("sm_90a", 80),
];

/// What goes between `<<<` and `>>>` in CUDA C.
#[derive(Clone, Copy, Debug)]
pub struct Configuration {
    /// In blocks.
    pub grid: [u32; 3],
    /// In blocks too. A kernel may fix this in its PTX instead, and then this is 1 × 1 × 1.
    pub cluster: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

/// A kernel, and a configuration that suits it. Backends take nothing else, so they check none of this.
#[derive(Clone)]
pub struct ValidLaunch {
    module: Arc<Module>,
    entry: usize,
    configuration: Configuration,
    /// Whether all blocks run at once, and may wait for each other. It is what the kernel needs,
    /// unless whoever launches it says otherwise.
    pub is_cooperative: bool,
    /// For each thread, where the driver cannot work out what the kernel needs.
    pub stack_bytes: usize,
    /// For all that kernels allocate and have not freed.
    pub heap_bytes: usize,
    /// Whether its host can make texture and surface objects.
    pub has_images: bool,
    /// Whether the kernel before it never ends, so that it does only what it would before waiting for that.
    pub is_prior_grid_running: bool,
}

impl ValidLaunch {
    /// `max_shared_bytes` is what the device can give a block.
    pub fn new(
        module: &Arc<Module>,
        entry: &str,
        configuration: Configuration,
        max_shared_bytes: u32,
    ) -> Result<Self> {
        Self::within(module, entry, configuration, (max_shared_bytes, MAX_CLUSTER_BLOCKS))
    }

    /// The same, with a limit for the blocks in a cluster too.
    pub fn within(
        module: &Arc<Module>,
        entry: &str,
        configuration: Configuration,
        limits: (u32, usize),
    ) -> Result<Self> {
        let position = module.position(entry)?;
        let is_cooperative = module.entries[position].syncs_grid;
        let launch = Self {
            module: module.clone(),
            entry: position,
            configuration,
            is_cooperative,
            stack_bytes: DEFAULT_STACK_BYTES,
            heap_bytes: DEFAULT_HEAP_BYTES,
            has_images: false,
            is_prior_grid_running: false,
        };
        check_declarations(module, launch.entry())?;
        check_block(configuration.block)?;
        check_grid(configuration.grid)?;
        match objection(launch.entry(), configuration, limits) {
            Some(cause) => Err(Invalid(format!("`{entry}` {cause}"))),
            None => Ok(launch),
        }
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    pub fn entry(&self) -> &Entry {
        &self.module.entries[self.entry]
    }

    pub fn configuration(&self) -> Configuration {
        self.configuration
    }

    /// The cluster that the kernel or the launch asks for.
    pub fn cluster(&self) -> [u32; 3] {
        self.entry().cluster.unwrap_or(self.configuration.cluster)
    }
}

/// Whether ptxas would take the declarations of a module and of all its kernels.
pub fn check_module(module: &Module) -> Result<()> {
    module.entries.iter().try_for_each(|entry| check_declarations(module, entry))
}

/// What ptxas asks of them, on any device.
fn check_declarations(module: &Module, entry: &Entry) -> Result<()> {
    if let Some(cause) = module.refusal.get_or_init(|| refusal(module)) {
        return Err(Invalid(cause.clone()));
    }
    if entry.static_shared_bytes > MAX_STATIC_SHARED_BYTES && !module.target.ends_with('a') {
        return Err(Invalid(format!(
            "`{}` has {} bytes of static shared memory, and the limit is {MAX_STATIC_SHARED_BYTES}; more has to be dynamic",
            entry.name, entry.static_shared_bytes
        )));
    }
    Ok(())
}

/// Why ptxas would take none of its kernels, if so.
fn refusal(module: &Module) -> Option<String> {
    let Module { version, target, variables, .. } = module;
    let constants = variables.iter().filter(|variable| variable.space == Space::Constant);
    let constant_bytes =
        constants.fold(0, |end: u64, it| end.next_multiple_of(it.align) + it.bytes);
    let too_new = TARGETS.iter().find(|(name, first)| name == target && version < first);
    if let Some((_, first)) = too_new {
        Some(format!("the target {target} needs `.version {}.{}` or later", first / 10, first % 10))
    } else if let Some(name) = &module.undefined_function {
        Some(format!("the PTX calls `{name}`, which nothing defines"))
    } else {
        (constant_bytes > MAX_CONSTANT_BYTES).then(|| {
            format!("the PTX has {constant_bytes} bytes of constants, and the limit is {MAX_CONSTANT_BYTES}")
        })
    }
}

fn objection(
    entry: &Entry,
    configuration: Configuration,
    (max_shared_bytes, max_blocks): (u32, usize),
) -> Option<String> {
    let Configuration { grid, cluster: asked, block, dynamic_shared_bytes } = configuration;
    let (threads, cluster) = (volume(block), entry.cluster.unwrap_or(asked));
    let shared = entry.static_shared_bytes + u64::from(dynamic_shared_bytes);
    if let Some(most) = entry.max_threads.filter(|&most| threads > most.into()) {
        Some(format!("has a limit of {most} threads a block, and got {threads}"))
    } else if let Some(required) = entry.required_block.filter(|&required| required != block) {
        Some(format!("requires blocks of {}", text(required)))
    } else if asked != [1; 3] && asked != cluster {
        Some(format!("requires clusters of {}", text(cluster)))
    } else if !(1..=max_blocks as u128).contains(&volume(cluster)) {
        Some(format!("asks for clusters of {}; one has 1 to {max_blocks} blocks", text(cluster)))
    } else if cluster != [1; 3] && !(0..3).all(|axis| grid[axis].is_multiple_of(cluster[axis])) {
        Some(format!("requires a grid of whole clusters of {}", text(cluster)))
    } else if shared > max_shared_bytes.into() {
        Some(format!(
            "asks for {shared} bytes of shared memory, and the limit is {max_shared_bytes}"
        ))
    } else {
        None
    }
}

pub fn check_block(block: [u32; 3]) -> Result<()> {
    let threads = volume(block);
    if threads > MAX_BLOCK_THREADS {
        return Err(Invalid(format!(
            "a block of {} has {threads} threads, and the limit is {MAX_BLOCK_THREADS}",
            text(block)
        )));
    }
    check_sides("block", "threads", block, MAX_BLOCK)
}

pub fn check_grid(grid: [u32; 3]) -> Result<()> {
    check_sides("grid", "blocks", grid, MAX_GRID)
}

fn check_sides(what: &str, units: &str, sides: [u32; 3], limits: [u32; 3]) -> Result<()> {
    for ((side, limit), axis) in sides.into_iter().zip(limits).zip(['x', 'y', 'z']) {
        if !(1..=limit).contains(&side) {
            return Err(Invalid(format!(
                "a {what} cannot have {side} {units} in {axis}: the limit is from 1 to {limit}"
            )));
        }
    }
    Ok(())
}

pub fn volume(sides: [u32; 3]) -> u128 {
    sides.into_iter().map(u128::from).product()
}

fn text([x, y, z]: [u32; 3]) -> String {
    format!("{x}x{y}x{z}")
}
