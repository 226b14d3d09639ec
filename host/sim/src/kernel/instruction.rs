//! Decoded instructions: every name looked up, every modifier understood, ready to run.

use std::ops::Range;

use warplab_ptx::syntax::Space;
use warplab_ptx::{Location, Type};

use crate::alu::{Operation, Row, WarpFunction};
use crate::report::Action;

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
    /// The sizes of its two areas of local memory: variables, and parameters.
    pub areas: [usize; 2],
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
}

pub enum Op {
    Compute(Operation, Option<WarpFunction>),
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
    Fence(Scope),
    /// Orders ordinary accesses before those of the copy engine and the tensor cores.
    ProxyFence,
    /// Inputs: the mask of lanes that take part, then the rest.
    Collective(Collective),
    /// Inputs: its generic address, then the rest.
    Mbarrier(MbarrierOp),
    Async(AsyncOp),
    /// A hint, which changes no result.
    Nothing,
    /// An error, but only if a thread comes to it.
    Unsupported(crate::error::Error),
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
    Multiprocessor,
    DynamicSharedBytes,
    Clock,
    ActiveMask,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryOp {
    pub action: Action,
    pub space: Space,
    pub offset: u64,
    pub ty: Type,
    /// The elements of a vector access, or 1.
    pub count: usize,
    /// What an atomic does to the value in memory.
    pub update: Option<Operation>,
    /// Whether it is an atomic with one operand, whose result nothing reads.
    pub is_blind: bool,
    pub strength: Strength,
    pub acquire: bool,
    pub release: bool,
    pub scope: Scope,
}

impl MemoryOp {
    /// An ordinary load or store of one element, at a generic address.
    pub fn plain(action: Action, ty: Type) -> Self {
        let (space, strength, scope) = (Space::Generic, Strength::Plain, Scope::Far);
        Self {
            action,
            space,
            offset: 0,
            ty,
            count: 1,
            update: None,
            is_blind: false,
            strength,
            acquire: false,
            release: false,
            scope,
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
}

/// How far a fence or an atomic reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `.cta` or `.cluster`
    Near,
    /// `.gpu` or `.sys`
    Far,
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
    /// `mma` of 16 × 8 × `inner`. Inputs: A, B, C.
    Mma {
        ty: Type,
        inner: usize,
    },
    Wgmma(Wgmma),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// 64 × N × 16. Inputs: whether to add to the outputs, B's descriptor, and A's or its 4 registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wgmma {
    pub ty: Type,
    pub negate: bool,
    pub transpose_a: bool,
    pub transpose_b: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MbarrierOp {
    /// Inputs: the count.
    Init,
    Invalidate,
    /// Inputs: the arrivals, and the bytes to expect. Either may be zero.
    Arrive {
        drop: bool,
    },
    /// Arrives when the thread's `cp.async` copies have landed.
    ArriveAfterCopies {
        counts: bool,
    },
    /// Inputs: the phase, of which only the parity matters.
    Wait {
        blocks: bool,
    },
}

/// The hardware that works on while a thread runs ahead, and must be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// `cp.async`
    Copy,
    /// `cp.async.bulk`, out of shared memory
    Store,
    /// `wgmma`
    Tensor,
}

/// Addresses are generic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AsyncOp {
    /// Inputs: to, from, and how many of the bytes are read. The rest become zero.
    Copy {
        bytes: usize,
    },
    /// Inputs: the shared address; then for a tile its tensor map, x and y, or else the global
    /// address, the bytes and nothing; then the mbarrier and the mask of blocks.
    BulkLoad {
        tile: bool,
        multicast: bool,
    },
    /// Inputs: the first four of those.
    BulkStore {
        tile: bool,
    },
    Commit(Engine),
    /// Until at most this many groups are pending.
    Wait(Engine, usize),
    WgmmaFence,
}
