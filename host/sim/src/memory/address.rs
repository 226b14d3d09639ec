//! Addresses that remember which array they were made from.
//!
//! On a GPU, arrays lie side by side, and an index that runs off one lands in the next. Here each
//! array stands in the middle of a window of its own, far larger than itself. So the upper bits of
//! an address still name the array after a bad index is added, and no register needs a tag.
//!
//! ```text
//! generic, 64 bits   | window: 24 | offset: 40 |        a buffer, or all of shared or local memory
//! shared, 32 bits    | block: 5 | array | offset |      the lowest 18 bits are as on a GPU
//! local, 32 bits     | call depth: 9 | area: 1 | offset: 22 |
//! ```

use warplab_ptx::syntax::Space;

pub const WINDOW_BITS: u32 = 40;
pub const SHARED_WINDOW: u64 = 1;
pub const LOCAL_WINDOW: u64 = 2;
pub const FUNCTION_WINDOW: u64 = 3;
/// The windows from here on are global memory.
pub const FIRST_REGION_WINDOW: u64 = 4;
/// Those below this are a host's own addresses, which lead nowhere unless they are made an alias.
/// From it on they are the regions, in order.
pub const HOST_WINDOWS: u64 = 128;
/// Aliases take narrower windows, as many as they need, so that there is room for many.
pub const ALIAS_SLOT: u64 = 1 << 28;

/// Where the block's rank in its cluster stands, plus one. Zero means the thread's own block.
pub const RANK_SHIFT: u32 = 27;
pub const RANK_FIELD: u64 = 0x1f << RANK_SHIFT;
/// The bits of a shared address that hardware has, and that a `wgmma` descriptor keeps.
pub const SHARED_BITS: u32 = 18;
/// Leaves each window at least four times the size of shared memory.
pub const MAX_SHARED_ARRAYS: usize = (1 << (RANK_SHIFT - SHARED_BITS - 2)) - 1;

pub const LOCAL_AREA_BITS: u32 = 22;
pub const MAX_CALL_DEPTH: usize = 500;

/// The address of the first byte of what a window holds.
pub const fn start_of(window: u64) -> u64 {
    window << WINDOW_BITS | 1 << (WINDOW_BITS - 1)
}

pub const fn of_region(region: usize) -> u64 {
    start_of(HOST_WINDOWS + region as u64)
}

/// The width of the window that an address of global memory shares with its like.
#[inline]
pub const fn window_bits(address: u64) -> u32 {
    if address >> WINDOW_BITS < HOST_WINDOWS { ALIAS_SLOT.ilog2() } else { WINDOW_BITS }
}

/// The window that 32-bit addresses of this space belong in. Other spaces use generic addresses.
pub const fn window_of(space: Space) -> Option<u64> {
    match space {
        Space::Shared => Some(SHARED_WINDOW),
        Space::Local => Some(LOCAL_WINDOW),
        _ => None,
    }
}

/// A call has two areas of local memory: its variables, then the parameters that it gets and passes.
pub const fn of_local_area(depth: usize, parameters: bool) -> u64 {
    let area = 2 * depth as u64 + parameters as u64;
    start_of(LOCAL_WINDOW) | area << LOCAL_AREA_BITS | 1 << (LOCAL_AREA_BITS - 1)
}

/// The width of each shared array's window. The window at zero stays empty.
pub const fn shared_window_bits(arrays: usize) -> u32 {
    RANK_SHIFT - (arrays + 1).next_power_of_two().ilog2()
}

/// The address of one of a block's shared arrays, which would lie at `offset` on a GPU.
pub const fn of_shared_array(array: usize, arrays: usize, offset: u32) -> u64 {
    let bits = shared_window_bits(arrays);
    (array as u64 + 1) << bits | 1 << (bits - 1) | offset as u64
}

/// The block of the cluster that a shared address names, unless it means the thread's own.
#[inline]
pub const fn rank_in(address: u64) -> Option<usize> {
    (((address & RANK_FIELD) >> RANK_SHIFT) as usize).checked_sub(1)
}

/// The same place in another block of the cluster.
pub const fn in_block(address: u64, rank: usize) -> u64 {
    address & !RANK_FIELD | (rank as u64 + 1) << RANK_SHIFT
}

pub const fn of_function(function: usize) -> u64 {
    start_of(FUNCTION_WINDOW) + function as u64
}
