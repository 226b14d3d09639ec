//! Decoded instructions: every name looked up, every modifier understood, ready to run.

mod engines;

use std::ops::Range;

use warplab_ptx::syntax::Space;
use warplab_ptx::{Location, Type};

pub use self::engines::*;
use crate::alu::{Function, Operation, Product};
use crate::memory::address;
use crate::report::Action;
use crate::rows::Row;

/// A kernel and the functions that it can reach.
#[derive(Default)]
pub struct Program {
    pub code: Vec<Instruction>,
    /// Indexed like the module's functions, and empty for those out of reach.
    pub routines: Vec<Routine>,
    pub entry: usize,
    pub constants: Vec<Row>,
    pub argument_loads: Vec<ArgumentLoad>,
}

/// A constant that each launch fills in, from part of one of its arguments.
pub struct ArgumentLoad {
    pub constant: usize,
    pub parameter: usize,
    pub offset: usize,
    pub ty: Type,
}

impl Program {
    pub fn has(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        self.code.iter().any(|instruction| wanted(&instruction.op))
    }
}

#[derive(Clone, Default)]
pub struct Routine {
    pub name: String,
    /// Its first instruction. Functions that the driver provides have none.
    pub start: Option<Pc>,
    pub registers: usize,
    /// Those of them that some path reads before anything has written them, if that is known.
    pub undefined: Option<Vec<u32>>,
    /// How many of the hardware's registers it needs at the least. See `pressure`.
    pub pressure: u32,
    /// Each register's width, in 32 bits.
    pub words: Vec<u32>,
    /// Whether each takes a wide row. That counts the decoder's own too, which have no words.
    pub is_wide: Vec<bool>,
    /// The sizes of its two areas of local memory: variables, and parameters.
    pub areas: [usize; 2],
    /// What it takes of the stack on a GPU. See `stack`.
    pub frame_bytes: usize,
    /// Where each lies in the second area.
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

/// A position in [`Program::code`].
pub type Pc = u32;

/// Where an operand is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// Numbered within its function.
    Register(u32),
    /// In [`Program::constants`].
    Constant(u32),
}

pub struct Instruction {
    pub op: Op,
    /// The predicate, and the value that lets the instruction run.
    pub guard: Option<(Slot, bool)>,
    pub outputs: Box<[u32]>,
    pub inputs: Box<[Slot]>,
    /// The author's own line if it has one, or else the line of the PTX.
    pub location: Location,
    /// Whether it only prepares operands for the next, as part of one PTX instruction.
    pub helper: bool,
    /// Of lanes that went different ways, those at the lowest rank run first. See `flow`.
    pub rank: u32,
    /// Whether lanes can come here from more than one place.
    pub joins: bool,
    /// Whether it is a float multiply-add, or a multiplication whose product is then added.
    pub multiply_add: bool,
    /// Whether it names a register that may hold something made from an undefined one.
    pub may_be_undefined: bool,
    pub spelling: Spelling,
    /// Whether it follows `.pragma "nounroll"`.
    pub stays_rolled: bool,
    /// In a wrapper of one line, the line of the same file that called it. Otherwise zero.
    pub caller: u32,
    /// For a load, what has to hold for its value to be used at all. See `guards`.
    pub used_only_if: Box<[Guard]>,
}

/// A predicate that is computed later, and the steps that compute it from what is known already.
pub struct Guard {
    pub steps: Vec<Step>,
    pub predicate: Slot,
    pub wanted: bool,
}

pub struct Step {
    pub operation: Operation,
    pub inputs: Box<[Slot]>,
    pub output: Slot,
}

impl Instruction {
    /// The one that its cost goes to.
    pub fn line(&self) -> u32 {
        if self.caller == 0 { self.location.line } else { self.caller }
    }

    /// For each thread: floating-point, and those of the tensor cores.
    pub fn multiply_adds(&self) -> u64 {
        (match self.op {
            Op::Compute(operation) if self.multiply_add => {
                1 << u32::from(matches!(operation.ty, Type::F16x2 | Type::Bf16x2))
            }
            Op::Collective(Collective::Mma { rows, inner, .. }) => rows / 4 * inner,
            Op::Collective(Collective::Wgmma(Wgmma { product, .. })) => {
                let sums = 4 * self.outputs.len() / product.sum.bytes();
                sums * 32 / product.factors[0].bytes()
            }
            _ => 0,
        }) as u64
    }

    /// Whether an access to a thread's stack is one on a GPU too, which passes arguments in registers.
    pub fn is_to_variables(&self) -> bool {
        !matches!(self.op, Op::Memory(op) if op.space == Space::Parameter)
    }
}

/// What the opcode says that changes an instruction's cost, and not its result here.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spelling {
    #[default]
    Plain,
    /// `mov` and `cvta`, which mostly leave no instruction behind.
    Copy,
    /// `.approx` and `.full`
    Approximate,
    /// A stated rounding, which keeps ptxas from fusing a multiplication with an addition.
    Rounded,
}

impl Spelling {
    pub fn of(opcode: &str) -> Self {
        let known = opcode.split('.').find_map(|part| match part {
            "mov" | "cvta" => Some(Self::Copy),
            "approx" | "full" => Some(Self::Approximate),
            "rn" | "rz" | "rm" | "rp" => Some(Self::Rounded),
            _ => None,
        });
        known.unwrap_or_default()
    }
}

pub enum Op {
    Compute(Operation),
    Special(Special),
    /// The address of something in the running call's local memory.
    LocalAddress {
        parameters: bool,
        offset: u64,
    },
    /// Inputs: the address, then the values.
    Memory(MemoryOp),
    Branch(Pc),
    /// Inputs: the index.
    Switch(Box<[Pc]>),
    /// Inputs: the function's address.
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    /// Inputs: the barrier's number, its count of threads, and a predicate.
    Barrier(BarrierOp),
    ClusterArrive {
        relaxed: bool,
    },
    ClusterWait,
    Fence(Ordering, Option<Restriction>),
    /// Orders ordinary accesses to these memories before those of TMA and the tensor cores.
    ProxyFence {
        shared: bool,
        global: bool,
    },
    /// Inputs: the mask of lanes that take part, then the rest.
    Collective(Collective),
    /// Inputs: its generic address, then the rest.
    Mbarrier(MbarrierOp),
    Async(AsyncOp),
    /// Inputs: the texture or surface object, the layer, three coordinates, then what is stored.
    /// The error is for a host that can make no such object.
    Image(ImageOp, Geometry, Box<crate::error::Error>),
    /// `griddepcontrol.wait`, by which a dependent launch waits for the kernel before it.
    WaitForPriorGrid,
    /// A hint, which changes no result.
    Nothing,
    /// An error, but only if a thread comes to it.
    Unsupported(crate::error::Error),
}

impl Op {
    #[inline(always)]
    pub fn as_memory(&self) -> Option<&MemoryOp> {
        if let Self::Memory(op) = self { Some(op) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Special {
    /// These have x, y and z.
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    Rank,
    Ranks,
    Warp,
    Sm,
    DynamicSharedBytes,
    Clock,
    ActiveMask,
    /// The address of the memory that a cooperative launch synchronises through, shifted down by this.
    Workspace(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryOp {
    pub action: Action,
    pub space: Space,
    /// Whether the space is `.shared::cluster`, which takes in other blocks' shared memory.
    pub spans_cluster: bool,
    pub offset: u64,
    pub ty: Type,
    /// The elements of a vector access, or 1.
    pub count: usize,
    /// What an atomic does to the value in memory.
    pub update: Option<Operation>,
    pub strength: Strength,
    /// Whether it is a store of the kit's `Scatter`, which no order excuses for coming second.
    pub is_stored_once: bool,
    pub ordering: Ordering,
    pub usage: Usage,
}

/// What becomes of the values that an access reads. See `usage`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// A bit for each element that nothing reads.
    pub unread: u8,
    /// The predicate that the rest are selected by, and the value that selects them.
    pub only_if: Option<(Slot, bool)>,
    /// Whether the thread goes by the value, as by a flag or by its number in a queue.
    pub observes: bool,
    /// Whether it does so in a loop that waits for the value to change.
    pub spins: bool,
    /// Whether it is a load, or an atomic that stands for one, such as `atomicAdd(p, 0)`.
    pub only_reads: bool,
    /// Whether nothing looks at what it finds in memory.
    pub is_blind: bool,
    /// Whether what it stores is worked out from an atomic load.
    pub writes_back: bool,
    pub width: Width,
}

/// How much of its word an atomic is meant for, or the load that starts a loop of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Width {
    #[default]
    Whole,
    /// It is of a kind that can leave some bytes as they are.
    WordOrPart,
    /// Its address has also been rounded down to the word.
    Part,
}

impl Usage {
    pub fn takes_all(self) -> bool {
        self.unread == 0 && self.only_if.is_none()
    }
}

impl MemoryOp {
    /// Makes a generic address from the instruction's register.
    #[inline(always)]
    pub fn addressing(&self) -> impl Fn(u64) -> u64 {
        let (keep, window) = address::window_of(self.space)
            .map_or((u64::MAX, 0), |window| (u32::MAX.into(), address::start_of(window)));
        move |base| base.wrapping_add(self.offset) & keep | window
    }

    /// Whether it leaves a value that owes nothing to the one that was there.
    pub fn overwrites(&self) -> bool {
        self.action == Action::Write
            || self.update.is_some_and(|update| update.function == Function::Exchange)
    }

    /// Whether it is an atomic like a counter's: on one whole element, with no ordering and no result.
    pub fn only_updates(&self) -> bool {
        let Usage { is_blind, only_reads, width, .. } = self.usage;
        self.update.is_some_and(|update| update.function != Function::CompareAndSwap)
            && (self.count, is_blind, only_reads) == (1, true, false)
            && !(width == Width::Part || self.ordering.acquire || self.ordering.release)
    }

    /// An ordinary load or store of one element, at a generic address.
    pub fn plain(action: Action, ty: Type) -> Self {
        Self {
            action,
            space: Space::Generic,
            spans_cluster: false,
            offset: 0,
            ty,
            count: 1,
            update: None,
            strength: Strength::Plain,
            is_stored_once: false,
            ordering: Ordering::default(),
            usage: Usage::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Plain,
    Volatile,
    /// A volatile load that decides a branch, as when waiting for a flag.
    Poll,
    Atomic,
    /// A load through the read-only cache, which never hears of the launch's writes.
    Noncoherent,
}

impl Strength {
    /// Whether other threads may use the same bytes at the same time.
    pub fn is_strong(self) -> bool {
        !matches!(self, Self::Plain | Self::Noncoherent)
    }
}

/// What a fence or a strong access orders.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ordering {
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
    /// Whether the code says, if only with `.relaxed`. CUDA C's older atomics and `volatile` do not.
    pub is_stated: bool,
}

/// The only accesses that some fences order.
#[derive(Clone, Copy, Debug)]
pub enum Restriction {
    /// `.sync_restrict`
    Shared,
    /// `.mbarrier_init`
    MbarrierInit,
}

/// How far a fence or an atomic reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// `.cta`
    Block,
    Cluster,
    /// `.gpu` or `.sys`
    #[default]
    Device,
}

/// Arguments and results lie in the caller's area of parameters.
pub struct Call {
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BarrierOp {
    pub waits: bool,
    /// Whether all its threads must reach this very instruction.
    pub aligned: bool,
    /// Whether it names how many threads take part. Otherwise the whole block does.
    pub counted: bool,
    pub vote: Option<Vote>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Operation),
    Elect,
    /// `ldmatrix` and `stmatrix`. Inputs: the generic address, then what is stored.
    Matrices {
        action: Action,
        count: usize,
        transpose: bool,
    },
    /// `mma` of `rows` × 8 × `inner`. Inputs: A, B, C.
    Mma {
        product: Product,
        rows: usize,
        inner: usize,
    },
    Wgmma(Wgmma),
}

impl Collective {
    /// Whether all 32 lanes must come to this very instruction.
    pub fn needs_whole_warp(self) -> bool {
        matches!(self, Self::Matrices { .. } | Self::Mma { .. } | Self::Wgmma(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}
