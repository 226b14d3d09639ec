//! The speed of an H100, in cycles unless it says otherwise. docs/estimate.md has each figure's source.

pub use warplab_sim::h100::*;

/// Cycles in a second.
pub const CLOCK: f64 = 1.98e9;
/// Bytes in a second.
pub const DRAM_BANDWIDTH: f64 = 3.1e12;
pub const DRAM_BYTES_A_CYCLE: f64 = DRAM_BANDWIDTH / CLOCK;
/// The power at which the units' times add up: 1 would be their sum, and infinity the greatest.
pub const OVERLAP: f64 = 3.5;
/// The same, for memory and latency.
pub const WAITING_OVERLAP: f64 = 1.75;

pub const FIRST_LAUNCH: f64 = 6500.0;
pub const LATER_LAUNCH: f64 = 3000.0;
/// From one block's start to the next one's, anywhere on the GPU.
pub const BLOCK_START: f64 = 1.19;
/// From one block's end until another runs in its place, and more for each of its warps.
pub const BLOCK_TURNOVER: f64 = 380.0;
pub const WARP_TURNOVER: f64 = 8.0;

/// What one operation of a warp takes.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Of the four issue slots that an SM has in each cycle.
    pub slots: f64,
    /// Of its pipe.
    pub cycles: f64,
    /// Until its result is ready.
    pub latency: f64,
}

pub const FP32: Cost = Cost { slots: 1.0, cycles: 0.25, latency: 4.0 };
pub const FP64: Cost = Cost { slots: 1.0, cycles: 0.5, latency: 8.0 };
pub const INTEGER: Cost = Cost { slots: 1.0, cycles: 0.5, latency: 4.5 };
/// Multiplications and most additions of integers go to one half of the f32 pipe instead.
pub const INTEGER_PRODUCT: Cost = Cost { slots: 1.0, cycles: 0.5, latency: 4.0 };
/// With both halves of the product, as for an address from an index. Nothing else starts meanwhile.
pub const WIDE_PRODUCT: Cost = Cost { slots: 4.0, cycles: 1.0, latency: 6.0 };
pub const SPECIAL: Cost = Cost { slots: 1.0, cycles: 2.0, latency: 18.0 };
pub const SHUFFLE: Cost = Cost { slots: 1.0, cycles: 1.0, latency: 24.0 };
pub const VOTE: Cost = Cost { slots: 1.0, cycles: 0.5, latency: 14.0 };
pub const WARP_SUM: Cost = Cost { slots: 2.0, cycles: 2.0, latency: 40.0 };
/// One that is not taken has half the latency.
pub const BRANCH: Cost = Cost { slots: 1.0, cycles: 0.0, latency: 18.0 };
pub const BARRIER: Cost = Cost { slots: 1.0, cycles: 2.1, latency: 14.0 };
pub const MBARRIER: Cost = Cost { slots: 1.0, cycles: 0.0, latency: 20.0 };
/// Each of these is a routine. In 32 bits, and in 64, where integers mostly fit in 32 all the same.
pub const INTEGER_DIVISION: [Cost; 2] = [
    Cost { slots: 18.0, cycles: 7.0, latency: 126.0 },
    Cost { slots: 34.0, cycles: 7.0, latency: 170.0 },
];
pub const DIVISION: [Cost; 2] = [
    Cost { slots: 17.0, cycles: 2.0, latency: 58.0 },
    Cost { slots: 25.0, cycles: 4.0, latency: 124.0 },
];
pub const ROOT: [Cost; 2] = [
    Cost { slots: 11.0, cycles: 2.0, latency: 56.0 },
    Cost { slots: 28.0, cycles: 4.8, latency: 92.0 },
];

/// Of 16-bit factors in an SM's cycle.
pub const TENSOR_MULTIPLY_ADDS: f64 = 2048.0;

#[derive(Clone, Copy)]
pub struct TensorCost {
    /// The share of that rate which it reaches, once the clock has fallen for its heat.
    pub efficiency: f64,
    pub latency: f64,
}

pub const MMA: TensorCost = TensorCost { efficiency: 0.57, latency: 24.0 };
pub const WGMMA: TensorCost = TensorCost { efficiency: 0.8, latency: 100.0 };

/// Until a load's value is there.
pub const SHARED_LATENCY: f64 = 24.0;
pub const L1_LATENCY: f64 = 33.0;
pub const L2_LATENCY: f64 = 260.0;
pub const DRAM_LATENCY: f64 = 720.0;
/// What TMA adds to that.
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

/// What moving some sectors of one line takes.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub each_sector: f64,
    pub at_least: f64,
}

/// Of an SM's link to L2.
pub const PORT: Transfer = Transfer { each_sector: 0.5, at_least: 1.0 };
/// Of all of L2.
pub const L2_READ: Transfer = Transfer { each_sector: 0.007, at_least: 0.0152 };
pub const L2_WRITE: Transfer = Transfer { each_sector: 0.017, at_least: 0.033 };
/// How much longer a store takes to part of a sector that has been read, of which there may be two copies.
pub const L2_REWRITE: f64 = 1.9;
/// What is left of a read for a bulk load, since blocks that fetch the same tile are served together.
pub const L2_FOR_TILES: f64 = 0.5;
/// The bytes that DRAM could move in the time that it takes for none, one or both halves of a line.
pub const DRAM_BYTES_FOR_HALVES: [f64; 3] = [0.0, 94.0, 128.0];
/// How much longer DRAM takes to write part of a sector, which it has to read first.
pub const PARTIAL_WRITE: f64 = 2.0;

/// All of L2, for what an atomic touches: each line, each sector, and each further pass over a sector.
/// An f64 takes twice as long.
pub const ATOMIC_LINE: f64 = 0.009;
pub const ATOMIC_SECTOR: f64 = 0.018;
pub const ATOMIC_PASS: f64 = 0.04;
/// Neighbouring bytes that fall to one slice of L2, and its time for each such pass.
pub const SLICE_BYTES: i64 = 512;
pub const SLICE_PASS: f64 = 1.4;
/// From one pass over a sector of floats to the next, which needs its sums.
pub const FLOAT_PASS: f64 = 3.5;
/// For each pass of an atomic on shared memory: of 32-bit integers, and of any other type, which
/// takes a loop.
pub const SHARED_ATOMIC: [Cost; 2] = [
    Cost { slots: 0.0, cycles: 1.0, latency: 2.0 },
    Cost { slots: 5.0, cycles: 3.0, latency: 80.0 },
];
