//! The instructions of the units that work beside the warps: textures, copies and `wgmma`.

use warplab_ptx::Type;

use crate::alu::Product;
use crate::report::Action;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageOp {
    /// At coordinates that are floats. `tld4` gathers one channel of the four texels around them.
    Sample {
        gathered: Option<usize>,
    },
    /// One texel, by its index.
    Fetch,
    Surface {
        action: Action,
        ty: Type,
        count: usize,
        boundary: Boundary,
    },
}

impl ImageOp {
    pub const FIRST_VALUE: usize = 5;
}

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub axes: usize,
    pub is_layered: bool,
    pub is_cube: bool,
}

/// What an access outside a surface does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    Trap,
    Clamp,
    Zero,
}

/// 64 × N × 32 bytes. Inputs: whether to add to the outputs, B's descriptor, and A's or its 4 registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wgmma {
    pub product: Product,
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
        relaxed: bool,
    },
    /// Arrives when the thread's `cp.async` copies have landed.
    ArriveAfterCopies {
        counts: bool,
    },
    /// Inputs: the phase, of which only the parity matters.
    Wait {
        blocks: bool,
        relaxed: bool,
    },
}

/// The hardware that works on while a thread runs ahead, and must be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// `cp.async`
    Copy,
    /// `cp.async.bulk` out of shared memory, as it reads
    Store,
    /// The same as it writes, which a wait with `.read` leaves pending
    Delivery,
    /// `wgmma`
    Tensor,
}

impl Engine {
    pub const ALL: [Self; 4] = [Self::Copy, Self::Store, Self::Delivery, Self::Tensor];
}

/// Addresses are generic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AsyncOp {
    /// Inputs: to, from, and how many of the bytes are read. The rest become zero.
    Copy {
        bytes: usize,
    },
    /// Inputs: the shared address, the mbarrier and the mask of blocks; then for a tile its tensor
    /// map and its coordinates, or else the global address and the bytes.
    BulkLoad {
        tile: bool,
        multicast: bool,
    },
    /// Inputs: the same, of which the mbarrier and the mask mean nothing.
    BulkStore {
        tile: bool,
    },
    Commit(Engine),
    /// Until at most this many groups are pending.
    Wait(Engine, usize),
    WgmmaFence,
}
