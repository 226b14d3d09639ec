//! The GPU that the simulator presents itself as.

pub const SM: u32 = 90;
pub const SM_COUNT: u32 = 132;
/// What one block may have.
pub const MAX_SHARED_BYTES: u32 = 227 * 1024;
/// The hardware keeps the start of each block's shared memory for itself.
pub const RESERVED_SHARED_BYTES: u32 = 1024;
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
// These are for each SM.
const REGISTERS: u32 = 65_536;
pub const MAX_RESIDENT_WARPS: usize = 64;
const MAX_RESIDENT_BLOCKS: usize = 32;

/// How many blocks of this size it runs at once, if their threads need few registers.
pub fn resident_blocks(warps: usize, shared_bytes: usize) -> usize {
    blocks_that_fit(warps, shared_bytes, 1).0 * SM_COUNT as usize
}

/// On one SM, and what keeps more out. Each quarter of it has registers of its own, and
/// hands them out 8 to a thread at a time.
pub fn blocks_that_fit(warps: usize, shared_bytes: usize, registers: u32) -> (usize, &'static str) {
    let reserved = RESERVED_SHARED_BYTES as usize;
    let warps_by_registers = REGISTERS / 4 / 32 / registers.next_multiple_of(8) * 4;
    let limits = [
        (MAX_RESIDENT_WARPS / warps, "threads"),
        (MAX_RESIDENT_BLOCKS, "blocks"),
        ((MAX_SHARED_BYTES as usize + reserved) / (shared_bytes + reserved), "shared memory"),
        (warps_by_registers as usize / warps, "registers"),
    ];
    limits.into_iter().min_by_key(|&(blocks, _)| blocks).expect("there are four")
}

/// How many registers each thread of a block of this size may have.
pub fn registers_per_thread(warps: usize) -> u32 {
    let each = REGISTERS / 32 / warps.next_multiple_of(4) as u32;
    (each - each % 8).min(MAX_REGISTERS_PER_THREAD)
}
