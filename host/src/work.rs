//! The launches that compute something, and the buffers that they leave it in.

use warplab_runtime::raw::{AnyBuffer, Launch};

use crate::bytes::Bytes;
use crate::error::Result;
use crate::scalar::Element;

#[derive(Clone, Default)]
pub struct Work {
    pub launches: Vec<Launch>,
    /// In the operation's order.
    pub results: Vec<AnyBuffer>,
    pub fallback: Option<Fallback>,
    /// What an entry keeps in shared memory, where neither the PTX nor a line of the source tells.
    pub tiles: Vec<(String, Vec<SharedTile>)>,
}

impl Work {
    pub fn new(launches: impl Into<Vec<Launch>>, results: impl Into<Vec<AnyBuffer>>) -> Self {
        Self { launches: launches.into(), results: results.into(), ..Self::default() }
    }

    pub fn tiles_of(&self, entry: &str) -> &[SharedTile] {
        self.tiles.iter().find(|(name, _)| name == entry).map_or(&[], |(_, tiles)| tiles)
    }
}

/// For a kernel that finds out only on the device whether it can carry its input. Another is launched
/// with it, and does the work if it cannot.
#[derive(Clone)]
pub struct Fallback {
    /// That other's name in the catalogue.
    pub kernel: &'static str,
    /// Completes "`KERNEL` cannot carry this input: ...".
    pub reason: &'static str,
    /// Afterwards neither of its first two words is zero, if so.
    pub flags: AnyBuffer,
}

impl Fallback {
    pub fn was_taken(&self) -> Result<bool> {
        Ok(!Bytes::read(&self.flags)?.as_slice::<u32>()[..2].contains(&0))
    }
}

/// How to read a part of a block's shared memory.
#[derive(Clone)]
pub struct SharedTile {
    pub name: &'static str,
    pub element: Element,
    /// Whether the kernel chooses between f16 and bf16 as it runs.
    pub is_either_half: bool,
    /// Rows and columns, with any padding.
    pub shape: [usize; 2],
    pub is_swizzled: bool,
    /// In dynamic shared memory or a `pipeline`, from the first place where all the tiles may start. None
    /// if it is an array of its own.
    pub offset: Option<usize>,
    /// How many there are, and the bytes from one to the next.
    pub stages: usize,
    pub stage_bytes: usize,
    /// Whether it has the place of the others, from the threads' first store on.
    pub takes_over: bool,
    pub note: &'static str,
}

impl SharedTile {
    /// Of one stage.
    pub fn bytes(&self) -> usize {
        self.shape[0] * self.shape[1] * self.element.bytes()
    }
}
