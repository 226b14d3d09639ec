//! The GPU that the simulator presents itself as.

pub const SM: u32 = 90;
pub const MULTIPROCESSORS: u32 = 132;
/// What one block may have.
pub const MAX_SHARED_BYTES: u32 = 227 * 1024;
/// The hardware keeps the start of each block's shared memory for itself.
pub const RESERVED_SHARED_BYTES: u32 = 1024;
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
// These are for each multiprocessor.
const REGISTERS: u32 = 65_536;
const MAX_RESIDENT_WARPS: usize = 64;
const MAX_RESIDENT_BLOCKS: usize = 32;

/// How many blocks of this size it runs at once.
pub fn resident_blocks(warps: usize, shared_bytes: usize) -> usize {
    let reserved = RESERVED_SHARED_BYTES as usize;
    let by_memory = (MAX_SHARED_BYTES as usize + reserved) / (shared_bytes + reserved);
    by_memory.min(MAX_RESIDENT_WARPS / warps).min(MAX_RESIDENT_BLOCKS) * MULTIPROCESSORS as usize
}

/// How many registers each thread of a block of this size may have. Each quarter of a multiprocessor
/// has its own, and hands them out 8 to a thread at a time.
pub fn registers_per_thread(warps: usize) -> u32 {
    let each = REGISTERS / 32 / warps.next_multiple_of(4) as u32;
    (each - each % 8).min(MAX_REGISTERS_PER_THREAD)
}
