//! The GPU that the simulator presents itself as, and that the estimate is for.

pub const SM: u32 = 90;
pub const MULTIPROCESSORS: u32 = 132;
/// What one block may have.
pub const MAX_SHARED_BYTES: u32 = 227 * 1024;
/// The hardware keeps the start of each block's shared memory for itself.
pub const RESERVED_SHARED_BYTES: u32 = 1024;
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
// These are for each multiprocessor.
const REGISTERS: u32 = 65_536;
pub const MAX_RESIDENT_WARPS: usize = 64;
const MAX_RESIDENT_BLOCKS: usize = 32;

/// How many blocks of this size it runs at once, if their threads need few registers.
pub fn resident_blocks(warps: usize, shared_bytes: usize) -> usize {
    blocks_that_fit(warps, shared_bytes, 1).0 * MULTIPROCESSORS as usize
}

/// On one multiprocessor, and what keeps more out. Each quarter of it has registers of its own, and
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

// The rest is its speed, in cycles unless it says otherwise. docs/estimate.md has each figure's source.

/// Cycles in a second.
pub const CLOCK: f64 = 1.98e9;
/// Bytes in a second.
pub const DRAM_BANDWIDTH: f64 = 3.1e12;
/// The power at which the units' times add up: 1 would be their sum, and infinity the greatest.
pub const OVERLAP: f64 = 3.5;
/// The same, for memory and latency.
pub const WAITING_OVERLAP: f64 = 1.75;

/// For the first launch, and for each that follows it.
pub const LAUNCH: [f64; 2] = [6500.0, 3000.0];
/// From one block's start to the next one's, anywhere on the GPU.
pub const BLOCK_START: f64 = 1.19;
/// From one block's end until another runs in its place, and more for each of its warps.
pub const BLOCK_TURNOVER: [f64; 2] = [380.0, 8.0];

/// What one operation of a warp takes: slots of the four that a multiprocessor has in each cycle,
/// cycles of its pipe, and cycles until its result is ready.
#[derive(Clone, Copy)]
pub struct Cost(pub f64, pub f64, pub f64);

pub const FP32: Cost = Cost(1.0, 0.25, 4.0);
pub const FP64: Cost = Cost(1.0, 0.5, 8.0);
pub const INTEGER: Cost = Cost(1.0, 0.5, 4.5);
/// Multiplications and most additions of integers go to one half of the f32 pipe instead.
pub const INTEGER_PRODUCT: Cost = Cost(1.0, 0.5, 4.0);
/// With both halves of the product, as for an address from an index. Nothing else starts meanwhile.
pub const WIDE_PRODUCT: Cost = Cost(4.0, 1.0, 6.0);
pub const SPECIAL: Cost = Cost(1.0, 2.0, 18.0);
pub const SHUFFLE: Cost = Cost(1.0, 1.0, 24.0);
pub const VOTE: Cost = Cost(1.0, 0.5, 14.0);
pub const WARP_SUM: Cost = Cost(2.0, 2.0, 40.0);
/// One that is not taken has half the latency.
pub const BRANCH: Cost = Cost(1.0, 0.0, 18.0);
pub const BARRIER: Cost = Cost(1.0, 2.1, 14.0);
pub const MBARRIER: Cost = Cost(1.0, 0.0, 20.0);
/// Each of these is a routine. In 32 bits, and in 64, where integers mostly fit in 32 all the same.
pub const INTEGER_DIVISION: [Cost; 2] = [Cost(18.0, 7.0, 126.0), Cost(34.0, 7.0, 170.0)];
pub const DIVISION: [Cost; 2] = [Cost(17.0, 2.0, 58.0), Cost(25.0, 4.0, 124.0)];
pub const ROOT: [Cost; 2] = [Cost(11.0, 2.0, 56.0), Cost(28.0, 4.8, 92.0)];

/// Of 16-bit factors in a multiprocessor's cycle.
pub const TENSOR_MULTIPLY_ADDS: f64 = 2048.0;
/// The share of that which `mma` reaches, and which `wgmma` does once the clock has fallen for its heat.
pub const TENSOR_EFFICIENCY: [f64; 2] = [0.57, 0.8];
pub const TENSOR_LATENCY: [f64; 2] = [24.0, 100.0];

/// Until a load's value is there.
pub const SHARED_LATENCY: f64 = 24.0;
pub const L1_LATENCY: f64 = 33.0;
pub const L2_LATENCY: f64 = 260.0;
pub const DRAM_LATENCY: f64 = 720.0;
/// What the copy engine adds to that.
pub const BULK_LATENCY: f64 = 200.0;

/// What shared memory leaves of this is the L1 cache.
pub const L1_BYTES: f64 = 240.0 * 1024.0;
/// Each half of the GPU keeps its own copy of a line, so not all of the 50 MiB count.
pub const L2_BYTES: f64 = 27e6;
/// To look up each line of 128 bytes that an access touches, after the first.
pub const L1_LINE: f64 = 0.265;
/// The share of stores to local memory that go on to L2 although L1 has room.
pub const LOCAL_WRITE_THROUGH: f64 = 0.8;
/// For each address in a load of constant memory.
pub const CONSTANT_ADDRESS: f64 = 2.0;
/// A multiprocessor's link to L2, for each sector and at least for each line.
pub const PORT: [f64; 2] = [0.5, 1.0];
/// All of L2, for each sector and at least for each line: to read, and to write.
pub const L2: [[f64; 2]; 2] = [[0.007, 0.0152], [0.017, 0.033]];
/// What is left of that for a bulk load, since blocks that fetch the same tile are served together.
pub const L2_FOR_TILES: f64 = 0.5;
/// The bytes that DRAM could move in the time that it takes for none, one or both halves of a line.
pub const DRAM_BYTES_FOR_HALVES: [f64; 3] = [0.0, 94.0, 128.0];
/// How much longer DRAM takes to write part of a sector, which it has to read first.
pub const PARTIAL_WRITE: f64 = 2.0;

/// All of L2, for what an atomic touches: each line, each sector, and each further pass over a sector.
/// An f64 takes twice as long.
pub const ATOMIC: [f64; 3] = [0.009, 0.018, 0.04];
/// Neighbouring bytes that fall to one slice of L2, and its time for each such pass.
pub const SLICE_BYTES: i64 = 512;
pub const SLICE_PASS: f64 = 1.4;
/// From one pass over a sector of floats to the next, which needs its sums.
pub const FLOAT_PASS: f64 = 3.5;
/// For each pass of an atomic on shared memory: of 32-bit integers, and of any other type, which
/// takes a loop.
pub const SHARED_ATOMIC: [Cost; 2] = [Cost(0.0, 1.0, 2.0), Cost(5.0, 3.0, 80.0)];
