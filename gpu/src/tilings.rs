//! How the tuned kernels cut up their work. The host compiles this file too, to shape their launches.

/// A block builds `rows` × `cols` elements of C, taking `depth` values of r at a step.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub threads: usize,
    /// How many steps' tiles of A and B shared memory holds at once.
    pub stages: usize,
}

impl Tiling {
    /// Elements in one step's tiles of A and B together.
    pub const fn stage_elements(self) -> usize {
        (self.rows + self.cols) * self.depth
    }
}

pub const SHARED_TILES: Tiling = Tiling { rows: 32, cols: 32, depth: 32, threads: 1024, stages: 1 };
pub const REGISTERS: Tiling = Tiling { rows: 128, cols: 128, depth: 8, threads: 256, stages: 1 };

pub mod pipelined {
    use super::Tiling;

    pub const STAGES: usize = 3;
    pub const LARGE: Tiling =
        Tiling { rows: 128, cols: 256, depth: 8, threads: 256, stages: STAGES };
    pub const MEDIUM: Tiling = Tiling { rows: 128, cols: 128, ..LARGE };
    pub const SMALL: Tiling = Tiling { rows: 32, cols: 64, depth: 32, threads: 128, ..LARGE };
    /// For an A of very few rows.
    pub const FLAT: Tiling = Tiling { rows: 16, cols: 128, ..SMALL };

    /// Floats after each column of A's tile, so that the copies into it fall in different banks.
    pub const PADDING: usize = 4;

    pub const fn stage_floats(tiling: Tiling) -> usize {
        tiling.stage_elements() + PADDING * tiling.depth
    }

    pub const fn shared_bytes(tiling: Tiling) -> usize {
        tiling.stages * stage_floats(tiling) * 4
    }
}

/// The tensor-core kernels keep tiles in rows of 128 bytes, which is this many 16-bit values.
pub const ROW_VALUES: usize = 64;
/// Their swizzle repeats every 8 rows, and a tile must start where it does.
pub const TILE_ALIGNMENT: usize = 1024;

pub mod mma {
    use super::{Tiling, ROW_VALUES, TILE_ALIGNMENT};

    pub const STAGES: usize = 3;
    pub const LARGE: Tiling =
        Tiling { rows: 128, cols: 128, depth: ROW_VALUES, threads: 128, stages: STAGES };
    pub const SMALL: Tiling = Tiling { rows: 64, cols: 64, ..LARGE };

    pub const fn shared_bytes(tiling: Tiling) -> usize {
        TILE_ALIGNMENT + tiling.stages * tiling.stage_elements() * 2
    }
}

pub mod hopper {
    use super::{Tiling, ROW_VALUES, TILE_ALIGNMENT};

    /// The blocks of a cluster take tiles one above the other, and share their tiles of B.
    pub const CLUSTER_BLOCKS: usize = 2;
    pub const CONSUMER_WARPS: usize = 8;
    /// The rows of C that one warp holds.
    pub const WARP_ROWS: usize = 16;
    /// Each consumer warp has two boxes of `WARP_ROWS` rows, through which its results leave.
    pub const OUTBOX_BYTES: usize = 2 * WARP_ROWS * ROW_VALUES * 2;

    pub const BF16: Tiling =
        Tiling { rows: 128, cols: 256, depth: ROW_VALUES, threads: 384, stages: 4 };
    pub const BF16_STAGE_BYTES: usize = BF16.stage_elements() * 2;
    pub const BF16_SHARED_BYTES: usize =
        TILE_ALIGNMENT + BF16.stages * BF16_STAGE_BYTES + CONSUMER_WARPS * OUTBOX_BYTES;

    pub const SPLIT: Tiling = Tiling { cols: 128, stages: 3, ..BF16 };
    /// Two parts of 2 bytes for each element.
    pub const SPLIT_STAGE_BYTES: usize = SPLIT.stage_elements() * 4;
    pub const SPLIT_SHARED_BYTES: usize = TILE_ALIGNMENT + SPLIT.stages * SPLIT_STAGE_BYTES;

    /// The patch of a matrix that one block of the splitting kernels reads.
    pub const PATCH: Tiling = Tiling { rows: 64, cols: 128, depth: 1, threads: 256, stages: 1 };

    /// Values from one row of a part to the next. The copy engine needs rows that start on 16
    /// bytes, and is fastest when they start on 128.
    pub const fn part_stride(cols: usize) -> usize {
        let spare = if cols >= 8 * ROW_VALUES { ROW_VALUES } else { 8 } - 1;
        (cols + spare) & !spare
    }
}

/// Threads in a block of the kernels that only stream through memory.
pub const STREAMING_THREADS: usize = 256;
/// `add_vectorised` gives each thread this many elements.
pub const ADD_WIDTH: usize = 4;
/// `sum_slices` gives each element of C this many threads.
pub const SLICE_SUMMERS: usize = 4;
/// `copy_rows` gives each thread this many values.
pub const COPY_WIDTH: usize = 16;
