//! How the tuned kernels cut up their work. The host compiles this file too, to shape their launches.
//!
//! A kernel's variants are a table in a macro. From the same literals come the kernel's entries, with
//! their launch bounds, and the host's list of them. Each row starts with `BM x BN x BK`.

use crate::sizes::Tiling;

#[derive(Clone, Copy)]
pub struct Variant {
    pub name: &'static str,
    pub tiling: Tiling,
    /// How many blocks' registers fit on an SM.
    pub blocks_per_sm: usize,
    /// Whether each row of a matrix must start on 16 bytes.
    pub aligned: bool,
}

macro_rules! listed {
    ($($name:tt: $bm:tt x $bn:tt x $bk:tt, $stages:tt stages, $threads:tt threads,
        $blocks_per_sm:tt per SM, aligned $aligned:tt $(, $more:tt)*;)*) => {
        &[$($crate::tilings::Variant {
            name: $name,
            tiling: $crate::sizes::Tiling {
                m: $bm, n: $bn, k: $bk, threads: $threads, stages: $stages,
            },
            blocks_per_sm: $blocks_per_sm,
            aligned: $aligned,
        }),*]
    };
}

/// These sides are one thread's, and the launch says how threads are laid out.
macro_rules! thin_variants {
    ($each:ident) => {
        $each! {
            "1x1": 1 x 1 x 8, 1 stages, 1024 threads, 1 per SM, aligned false;
            "1x4": 1 x 4 x 4, 1 stages, 1024 threads, 1 per SM, aligned false;
            "4x4": 4 x 4 x 4, 1 stages, 256 threads, 2 per SM, aligned false;
            "2x2": 2 x 2 x 4, 1 stages, 1024 threads, 1 per SM, aligned false;
        }
    };
}
pub const THIN: &[Variant] = thin_variants!(listed);

macro_rules! shallow_variants {
    ($each:ident) => {
        $each! { "": 64 x 128 x 16, 1 stages, 256 threads, 3 per SM, aligned false; }
    };
}

pub mod shallow {
    pub const VARIANTS: &[super::Variant] = shallow_variants!(listed);

    /// Floats after each column of A's tile, which move the next column to other banks.
    pub const PADDING: usize = 4;
}

/// The last two numbers are the rows and columns of one thread's accumulators.
macro_rules! pipelined_variants {
    ($each:ident) => {
        $each! {
            "large": 128 x 256 x 8, 3 stages, 256 threads, 1 per SM, aligned true, 8, 16;
            "medium": 128 x 128 x 8, 3 stages, 256 threads, 2 per SM, aligned true, 8, 8;
            "small": 32 x 64 x 32, 3 stages, 128 threads, 4 per SM, aligned true, 4, 4;
            "flat": 16 x 128 x 32, 3 stages, 128 threads, 4 per SM, aligned true, 4, 4;
            "medium_unaligned": 128 x 128 x 8, 3 stages, 256 threads, 1 per SM, aligned false, 8, 8;
            "flat_unaligned": 16 x 128 x 16, 3 stages, 128 threads, 6 per SM, aligned false, 4, 4;
            "tall_unaligned": 128 x 32 x 16, 3 stages, 128 threads, 4 per SM, aligned false, 8, 4;
            "small_unaligned": 64 x 32 x 32, 3 stages, 128 threads, 4 per SM, aligned false, 4, 4;
        }
    };
}

pub mod pipelined {
    use super::{Tiling, Variant};
    use crate::layout::{epilogue_tile_bytes, padded_bytes};
    use crate::sizes::TRANSPOSED_PADDING;

    pub const VARIANTS: &[Variant] = pipelined_variants!(listed);

    pub const fn stages_bytes(tiling: Tiling) -> usize {
        let Tiling { m, n, k, stages, .. } = tiling;
        stages * (padded_bytes(k, m, TRANSPOSED_PADDING) + padded_bytes(k, n, 0))
    }

    pub const fn shared_bytes(variant: Variant) -> usize {
        let stages = stages_bytes(variant.tiling);
        let finished = epilogue_tile_bytes(variant.tiling.m, variant.tiling.n, 4);
        if variant.aligned || stages > finished {
            stages
        } else {
            finished
        }
    }
}

/// Last come the layout of the tiles, and the 16 × 16 fragments that one warp accumulates, down and across.
macro_rules! mma_variants {
    ($each:ident) => {
        $each! {
            "large": 128 x 128 x 64, 3 stages, 128 threads, 2 per SM, aligned true, Swizzled, 4, 4;
            "small": 64 x 64 x 64, 4 stages, 128 threads, 3 per SM, aligned true, Swizzled, 2, 2;
            "flat": 16 x 64 x 64, 9 stages, 128 threads, 2 per SM, aligned true, Swizzled, 1, 1;
            "wide_unaligned": 64 x 128 x 64, 2 stages, 128 threads, 4 per SM, aligned false, Shifted, 2, 4;
            "large_unaligned": 128 x 128 x 64, 3 stages, 128 threads, 2 per SM, aligned false, Shifted, 4, 4;
            "small_unaligned": 64 x 64 x 64, 3 stages, 128 threads, 4 per SM, aligned false, Shifted, 2, 2;
            "flat_unaligned": 16 x 64 x 64, 4 stages, 128 threads, 4 per SM, aligned false, Shifted, 1, 1;
            "tall_unaligned": 64 x 16 x 64, 4 stages, 128 threads, 4 per SM, aligned false, Shifted, 1, 1;
        }
    };
}

pub mod mma {
    use super::{Tiling, Variant};
    use crate::layout::{shifted_bytes, swizzled_bytes};

    pub const VARIANTS: &[Variant] = mma_variants!(listed);

    pub const fn shared_bytes(variant: Variant) -> usize {
        let Tiling { m, n, k, stages, .. } = variant.tiling;
        stages
            * match variant.aligned {
                true => swizzled_bytes(m, k) + swizzled_bytes(k, n),
                false => shifted_bytes(m, k) + shifted_bytes(k, n),
            }
    }
}

/// The height of each of `wgmma`'s tiles, and the most threads that then have enough registers.
macro_rules! wgmma_variants {
    ($each:ident) => {
        $each! {
            16 rows, 512 threads;
            32 rows, 512 threads;
            64 rows, 512 threads;
            80 rows, 512 threads;
            96 rows, 512 threads;
            128 rows, 512 threads;
            160 rows, 512 threads;
            192 rows, 512 threads;
            224 rows, 384 threads;
            256 rows, 384 threads;
        }
    };
}

macro_rules! split_variants {
    ($each:ident) => {
        $each! { 128 rows, 384 threads; }
    };
}

/// `wgmma` and `split`. A launch chooses how many warpgroups multiply, how many stages the pipeline has,
/// and how many blocks form a cluster.
pub mod persistent {
    use crate::layout::{swizzled_bytes, ROW_VALUES, WARPGROUP_N, WARPGROUP_THREADS};

    macro_rules! rows_and_groups {
        ($($bm:tt rows, $threads:tt threads;)*) => { &[$([$bm, $threads / WARPGROUP_THREADS - 1]),*] };
    }
    /// Each height, with the most warpgroups that multiply. One more only loads.
    pub const WGMMA: &[[usize; 2]] = wgmma_variants!(rows_and_groups);
    pub const SPLIT: &[[usize; 2]] = split_variants!(rows_and_groups);

    pub const BK: usize = ROW_VALUES;
    pub const MAX_STAGES: usize = 16;
    /// Two for each stage: one says that it is full, and one that it is empty.
    pub type Barriers = [[u64; 2]; MAX_STAGES];

    /// The tensor cores take any number of rows that is a multiple of this.
    pub const GRAIN: usize = 8;

    /// Whether the tiles of `wgmma`'s variant for `rows` can also be up to three grains lower, and
    /// finish in ping-pong. Both take code and tests, which small tiles have no time for.
    pub const fn is_tall(rows: usize) -> bool {
        rows >= 128
    }

    /// Some of C's columns, cut into `down` × `across` cluster tiles. Each is as high as a
    /// cluster's tiles together, and as wide as the whole grid's.
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct Region {
        pub down: u32,
        pub across: u32,
        /// Of a tile, but those in the top `taller` rows of tiles have a grain more.
        pub height: u32,
        pub taller: u32,
    }

    /// How persistent blocks share C out.
    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct TileSchedule {
        pub left: Region,
        /// May be empty.
        pub right: Region,
        /// The height, in cluster tiles, of the bands in which they are numbered.
        pub raster_height: u32,
        /// The rows of A that are loaded for every tile.
        pub loaded: u32,
    }

    impl TileSchedule {
        /// The same, where tiles have only one height. It tells the compiler so.
        #[inline(always)]
        pub fn all_of_height(self, rows: usize) -> Self {
            let left = Region { height: rows as u32, taller: 0, ..self.left };
            Self { left, right: Region { across: 0, ..left }, loaded: rows as u32, ..self }
        }
    }

    pub const fn stage_bytes(rows: usize, groups: usize) -> usize {
        swizzled_bytes(rows, BK) + groups * swizzled_bytes(BK, WARPGROUP_N)
    }

    /// Whether a thread has the registers to hold one finished tile while it accumulates the next.
    pub const fn holds_finished(rows: usize, most_groups: usize) -> bool {
        rows * most_groups <= 512
    }

    /// Each warpgroup's epilogue has this many buffers in shared memory, for a box of rows each.
    pub const EPILOGUE_BUFFERS: usize = 4;

    pub const fn box_rows(rows: usize) -> usize {
        32 - rows % 32
    }

    pub const fn epilogue_bytes(rows: usize) -> usize {
        EPILOGUE_BUFFERS * swizzled_bytes(box_rows(rows), WARPGROUP_N)
    }
}

/// The kernels that prepare the inputs of `split`.
pub mod splitting {
    use super::Tiling;
    use crate::layout::{CHUNK_VALUES, ROW_VALUES};

    /// The patch of a matrix that one block reads.
    pub const PATCH: Tiling = Tiling { m: 64, n: 128, k: 1, threads: 256, stages: 1 };
    pub const MAX_PARTS: usize = 3;

    /// Values from one row of a part to the next. TMA needs rows that start on 16
    /// bytes, and is fastest when they start on 128.
    pub const fn part_stride(cols: usize) -> usize {
        let spare = if cols >= 8 * ROW_VALUES { ROW_VALUES } else { CHUNK_VALUES } - 1;
        (cols + spare) & !spare
    }
}

macro_rules! fused_variants {
    ($each:ident) => {
        $each! {
            "128x128": 128 x 128 x 32, 4 stages, 256 threads, 1 per SM, aligned false;
            "128x64": 128 x 64 x 32, 2 stages, 128 threads, 2 per SM, aligned false;
            "64x64": 64 x 64 x 32, 4 stages, 128 threads, 2 per SM, aligned false;
            "32x64": 32 x 64 x 32, 4 stages, 128 threads, 3 per SM, aligned false;
        }
    };
}

pub mod fused {
    use super::splitting::MAX_PARTS;
    use super::{Tiling, Variant};
    use crate::layout::{padded_bytes, swizzled_bytes};

    pub const VARIANTS: &[Variant] = fused_variants!(listed);
    /// That of `split_fallback`.
    pub const FALLBACK: Variant = VARIANTS[0];

    /// Floats after each row of a tile, so that a warp can read down its columns.
    pub const PADDING: usize = 4;

    pub const fn shared_bytes(Tiling { m, n, k, stages, .. }: Tiling) -> usize {
        MAX_PARTS * swizzled_bytes(m, 2 * k)
            + stages * (padded_bytes(m, k, PADDING) + padded_bytes(k, n, PADDING))
    }
}

/// Threads in a block of the kernels that only stream through memory.
pub const STREAMING_THREADS: usize = 256;
/// `sum_slices` gives each thread this many elements.
pub const SUM_WIDTH: usize = 4;
/// `copy_rows` gives each thread this many values.
pub const COPY_WIDTH: usize = 16;
