//! What a warp asks of memory, and where an address leads.

use warplab_ptx::Type;

use crate::alu::Operation;
use crate::lanes::Lanes;
use crate::report::Action;
use crate::rows::Row;

/// Whose access it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Mover {
    /// Each lane's thread.
    Threads,
    /// Each lane's `cp.async`.
    Copies,
    /// One agent, working for the thread in lane `issuer`. The lanes are just pieces of its work.
    Engine { agent: u32, issuer: usize },
}

/// Two accesses conflict if one of them writes and they are not both atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Read,
    AtomicRead,
    AtomicWrite,
    Write,
}

impl Class {
    /// Those that conflict with it.
    #[inline(always)]
    pub fn rivals(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::AtomicWrite],
            Self::AtomicRead => &[Self::Write],
            Self::AtomicWrite => &[Self::Write, Self::Read],
            Self::Write => &[Self::Write, Self::Read, Self::AtomicRead, Self::AtomicWrite],
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    /// For a set of classes.
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// A warp's worth of accesses, of `count` elements for each lane.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Generic.
    pub addresses: &'a Row,
    pub lanes: Lanes,
    pub ty: Type,
    pub count: usize,
    pub action: Action,
    pub class: Class,
    pub update: Option<Operation>,
    pub mover: Mover,
    /// The lanes that will use what they load.
    pub users: Lanes,
}

impl<'a> Request<'a> {
    /// An ordinary load or store by the threads themselves.
    pub fn plain(action: Action, addresses: &'a Row, lanes: Lanes, ty: Type, count: usize) -> Self {
        let class = if action == Action::Read { Class::Read } else { Class::Write };
        let (update, mover, users) = (None, Mover::Threads, Lanes::ALL);
        Self { addresses, lanes, ty, count, action, class, update, mover, users }
    }

    /// The same for only some of the lanes.
    pub fn of(&self, lanes: Lanes) -> Self {
        Self { lanes, ..*self }
    }

    pub fn by(self, mover: Mover) -> Self {
        Self { mover, ..self }
    }

    /// For each lane.
    pub fn bytes(&self) -> usize {
        self.count * self.ty.bytes()
    }

    /// The lane whose thread answers for this one's access.
    pub fn issuer(&self, lane: usize) -> usize {
        if let Mover::Engine { issuer, .. } = self.mover { issuer } else { lane }
    }
}

/// From the start of a region, for each lane.
pub type Offsets = [i64; 32];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RegionId {
    /// Among the device's.
    Global(usize),
    /// Among the cluster's, which are each block's arrays in turn.
    Shared(usize),
}

pub enum Place {
    /// With the address of its first byte.
    Region(RegionId, u64),
    Local,
    Nowhere,
}
