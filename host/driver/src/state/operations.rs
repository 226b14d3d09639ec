//! Each kind of work that a stream or a graph can be given, as plain data.

use std::sync::Arc;

use warplab_ptx::ValidLaunch;
use warplab_sim::Footprint;

use super::Handle;
use super::products::Product;
use super::reporter::Site;
use crate::profile::Profile;

#[derive(Clone)]
pub struct Operation {
    pub task: Task,
    /// The call that asked for it.
    pub site: Arc<Site>,
}

#[derive(Clone)]
pub enum Task {
    Launch(Arc<Launch>),
    Product(Arc<Product>),
    Copy(Transfer),
    Set(Fill),
    HostFunction(HostFunction),
    /// From here on, the stream-ordered memory at this address may be used.
    Allocate(u64),
    Free(u64),
    // The rest are only ever nodes of a graph.
    Nothing,
    Record(Handle),
    Wait(Handle),
    ChildGraph(Handle),
}

impl Task {
    /// `CUgraphNodeType`
    pub fn node_type(&self) -> u32 {
        match self {
            Self::Launch(_) | Self::Product(_) => 0,
            Self::Copy(_) => 1,
            Self::Set(_) => 2,
            Self::HostFunction(_) => 3,
            Self::ChildGraph(_) => 4,
            Self::Nothing => 5,
            Self::Wait(_) => 6,
            Self::Record(_) => 7,
            Self::Allocate(_) => 10,
            Self::Free(_) => 11,
        }
    }
}

pub struct Launch {
    pub function: Handle,
    /// As in the source.
    pub name: String,
    pub valid: ValidLaunch,
    pub arguments: Vec<Vec<u8>>,
    /// Programmatic dependent launch: it may start while the kernel before it runs.
    pub starts_early: bool,
}

/// The latest launch, for as long as nothing else can have changed the device's memory.
pub struct LastLaunch {
    pub launch: Arc<Launch>,
    pub footprints: Vec<Footprint>,
    pub profile: Profile,
    /// Whether it left memory exactly as it found it.
    pub is_settled: bool,
}

/// Where the call says that one side of a copy is.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Host,
    Device,
    Either,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    pub claim: Claim,
    /// The bytes from one row to the next, and the rows from one slice to the next.
    pub pitch: u64,
    pub rows: u64,
}

/// The bytes in a row, the rows in a slice, and the slices.
pub type Extent = [u64; 3];

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Side,
    pub from: Side,
    pub extent: Extent,
}

#[derive(Clone)]
pub struct Fill {
    pub to: Side,
    /// Of 1, 2 or 4 bytes.
    pub pattern: Vec<u8>,
    pub extent: Extent,
}

#[derive(Clone, Copy)]
pub struct HostFunction {
    pub address: u64,
    pub data: u64,
    /// For the older kind of callback, which is told its stream and a status before its data.
    pub stream: Option<u64>,
}
