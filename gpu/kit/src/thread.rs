//! Where a thread is in the launch. Everything is a `usize`, ready to index with.

use crate::raw::{self, assume};

/// A position or a size. Neighbours in `x` share a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Dim3 {
    pub x: usize,
    pub y: usize,
    pub z: usize,
}

/// The lanes of a warp.
pub const WARP: usize = 32;

#[inline(always)]
fn widened([x, y, z]: [u32; 3]) -> Dim3 {
    Dim3 { x: x as usize, y: y as usize, z: z as usize }
}

/// This thread's position in its block.
#[inline(always)]
pub fn thread_idx() -> Dim3 {
    let (at, size) = (raw::thread_idx(), raw::block_dim());
    // SAFETY: so the hardware numbers threads. Knowing it lets the compiler drop many checks.
    unsafe {
        assume(at[0] < size[0]);
        assume(at[1] < size[1]);
        assume(at[2] < size[2]);
    }
    widened(at)
}

/// The size of a block, in threads.
#[inline(always)]
pub fn block_dim() -> Dim3 {
    widened(raw::block_dim())
}

/// This block's position in the grid.
#[inline(always)]
pub fn block_idx() -> Dim3 {
    widened(raw::block_idx())
}

/// The size of the grid, in blocks.
#[inline(always)]
pub fn grid_dim() -> Dim3 {
    widened(raw::grid_dim())
}

/// This thread's position in the grid: `block_idx() * block_dim() + thread_idx()` along each axis.
#[inline(always)]
pub fn global_idx() -> Dim3 {
    let (block, size, t) = (block_idx(), block_dim(), thread_idx());
    Dim3 { x: block.x * size.x + t.x, y: block.y * size.y + t.y, z: block.z * size.z + t.z }
}

/// How many threads a block has.
#[inline(always)]
pub fn block_threads() -> usize {
    let size = block_dim();
    size.x * size.y * size.z
}

/// How many warps a block has. The last may be short of lanes.
#[inline(always)]
pub fn block_warps() -> usize {
    (block_threads() + WARP - 1) / WARP
}

/// This thread's number in its block, counting along x first.
#[inline(always)]
pub fn rank() -> usize {
    let (t, size) = (thread_idx(), block_dim());
    (t.z * size.y + t.y) * size.x + t.x
}

/// The position of the thread of this [`rank`].
#[inline(always)]
pub(crate) fn position_of(rank: usize) -> Dim3 {
    let ([x, y, _], rank) = (raw::block_dim(), rank as u32);
    widened([rank % x, rank / x % y, rank / x / y])
}

/// This thread's number in its warp, from 0 to 31.
#[inline(always)]
pub fn lane_id() -> usize {
    rank() % WARP
}

/// This warp's number in its block.
#[inline(always)]
pub fn warp_id() -> usize {
    rank() / WARP
}

/// Deals `count` places out to `hands` in turn, as cards are dealt.
#[derive(Clone, Copy)]
pub(crate) struct Deal {
    pub hand: usize,
    pub hands: usize,
}

impl Deal {
    /// To one hand.
    pub const ALL: Self = Self { hand: 0, hands: 1 };

    /// To the threads of the block.
    #[inline(always)]
    pub fn in_block() -> Self {
        Self { hand: rank(), hands: block_threads() }
    }

    /// Whether this hand gets a place. The first test settles the usual case with no division.
    #[inline(always)]
    pub fn gets(self, place: usize) -> bool {
        place == self.hand || place.checked_rem(self.hands) == Some(self.hand)
    }

    /// Calls `visit` with each of this hand's places. Where `count` and `hands` are constants, so is
    /// the number of passes, and the loop is unrolled.
    #[inline(always)]
    pub fn each(self, count: usize, mut visit: impl FnMut(usize)) {
        let mut first = 0;
        while first < count {
            if first + self.hands <= count || first + self.hand < count {
                visit(first + self.hand);
            }
            first += self.hands;
        }
    }
}
