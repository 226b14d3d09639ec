//! How long a run would take on an H100, and why.

use warplab_ptx::Location;

/// A prediction for all of a run's launches, from a cold cache. Nothing in it is a measurement.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    pub seconds: f64,
    /// The first of `limits`.
    pub limit: Limit,
    /// The seconds that each part of the GPU would need by itself, longest first. They overlap.
    pub limits: Vec<(Limit, f64)>,
    /// Longest first. The time to launch a kernel and to start its blocks is no line's.
    pub lines: Vec<LineTime>,
    pub waste: Option<Waste>,
    /// Each kernel and block size once.
    pub kernels: Vec<Occupancy>,
    pub dram_bytes: f64,
    /// Floating-point operations and those of the tensor cores. A multiply-add is two.
    pub operations: f64,
    /// The most that an H100 does of them in a second, in the units that this run uses.
    pub peak_operations: f64,
    pub warp_instructions: f64,
    /// Whether it comes from only some of the blocks, or some passes of a loop.
    pub is_sampled: bool,
}

/// What can hold a kernel up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Limit {
    /// The fixed cost of a launch.
    #[default]
    Launch,
    /// The rate at which blocks start.
    BlockStarts,
    /// Too few warps to have work while others wait.
    Latency,
    Dram,
    L2,
    /// Global and local memory's accesses to it. Shared memory and shuffles take the same path.
    L1,
    SharedMemory,
    ConstantMemory,
    Atomics,
    Barriers,
    /// The four instructions that an SM starts in a cycle.
    Issue,
    Fp32,
    Fp64,
    Integer,
    /// Reciprocals, roots, logarithms and the like, and conversions.
    SpecialFunctions,
    TensorCores,
}

impl Limit {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::BlockStarts => "block-starts",
            Self::Latency => "latency",
            Self::Dram => "dram",
            Self::L2 => "l2",
            Self::L1 => "l1",
            Self::SharedMemory => "shared-memory",
            Self::ConstantMemory => "constant-memory",
            Self::Atomics => "atomics",
            Self::Barriers => "barriers",
            Self::Issue => "issue",
            Self::Fp32 => "fp32",
            Self::Fp64 => "fp64",
            Self::Integer => "integer",
            Self::SpecialFunctions => "special-functions",
            Self::TensorCores => "tensor-cores",
        }
    }
}

/// A source line's part in an [`Estimate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineTime {
    pub location: Location,
    /// Of the whole time, from 0 to 1.
    pub share: f64,
    /// Of the load on the estimate's limit.
    pub share_of_limit: f64,
}

/// The change that would save the most, in a job that is large enough to fill the GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Waste {
    pub kind: WasteKind,
    /// Where the most of it is.
    pub location: Location,
    /// How bad it is. Each kind says in what.
    pub figure: f64,
    /// Of the time, from 0 to 1.
    pub share: f64,
}

/// Each says what [`Waste::figure`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum WasteKind {
    /// The sectors moved, over the fewest that could hold the bytes.
    ScatteredAccess,
    /// The wavefronts taken, over the fewest.
    BankConflicts,
    /// The share of instructions that load or store local memory.
    LocalMemory,
    /// How many times as long as on addresses of their own the atomics take.
    ContendedAtomics,
    /// The count of atomics on global memory.
    GlobalAtomics,
    /// The passes that a warp's atomic takes.
    SharedAtomics,
    /// The share of lanes that are idle.
    IdleLanes,
    /// How often a block loads each of its bytes of global memory.
    GlobalReloads,
    /// How often it stores each.
    GlobalRewrites,
    /// The multiply-adds for each wavefront, when their sums are in shared memory.
    SumsInSharedMemory,
    /// The same when they are in registers.
    SharedReloads,
    /// The share of issue slots that go to exact division and roots.
    Division,
    /// The same for a library's exponentials, logarithms and sines.
    SlowMaths,
    /// The share of an SM's warps that it can hold.
    LowOccupancy,
    /// The warp instructions that a block runs in its life.
    ShortBlocks,
}

/// How much of a kernel an SM holds at once.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    pub kernel: String,
    pub threads_per_block: u32,
    /// For each thread.
    pub registers: u32,
    /// Whether `ptxas` was on the PATH to count them. Otherwise they are estimated.
    pub registers_are_counted: bool,
    /// For each thread.
    pub local_bytes: u32,
    /// For each block.
    pub shared_bytes: u32,
    /// How many fit, of at most 32 blocks and 64 warps.
    pub blocks: u32,
    pub warps: u32,
    /// What keeps more out: `threads`, `blocks`, `registers` or `shared memory`.
    pub limited_by: &'static str,
    /// How many blocks its first launch has.
    pub blocks_in_grid: u64,
}
