// Copied from gpu/src/sizes.rs by `cargo xtask build-ptx`. Do not edit.

//! Sizes that the course's kernels and their launches must agree on. The host compiles this file too.

/// The longest vector for which the threads of `add_grid_stride` print.
pub const MAX_PRINTED_LENGTH: usize = 65_536;

/// The largest K that `tiled` has shared memory for.
pub const MAX_TILE: usize = 64;

/// How many `u32`s each thread of `index` records.
pub const INDEX_RECORD_WORDS: usize = 8;

/// The two values of K that `safe_tiled` is compiled for: one to look at, and one warp.
pub const SMALL_SAFE_TILE: usize = 2;
pub const LARGE_SAFE_TILE: usize = 32;

/// `add_vectorised` gives each thread this many elements.
pub const ADD_WIDTH: usize = 4;

/// A block builds `m` × `n` elements of C, and goes `k` along K at each step.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub threads: usize,
    /// How many steps' tiles of A and B shared memory holds at once.
    pub stages: usize,
}

/// The usual height, in tiles, of the bands in which blocks go through C: see `rasterisation`.
pub const RASTER_HEIGHT: usize = 8;

// The rungs of the ladder. Each file states its sizes itself, and `course/mod.rs` holds it to these.
pub const SHARED_TILES: Tiling = Tiling { m: 32, n: 32, k: 128, threads: 1024, stages: 1 };
pub const REGISTERS: Tiling = Tiling { m: 128, n: 128, k: 16, threads: 256, stages: 1 };
/// That of `double_buffered`, `vector_loads` and `warp_tiles`.
pub const TWO_STAGES: Tiling = Tiling { stages: 2, ..REGISTERS };
pub const SAFE_MMA: Tiling = Tiling { m: 128, n: 128, k: 64, threads: 128, stages: 3 };
pub const SAFE_WGMMA: Tiling = Tiling { m: 128, n: 256, k: 64, threads: 256, stages: 4 };
/// Floats after each column of a transposed tile of A, so that the copies into it fall in different banks.
pub const TRANSPOSED_PADDING: usize = 4;

/// Those of the kernels from `sum_tree` on.
pub mod streaming {
    /// In a block, unless a kernel says otherwise.
    pub const THREADS: usize = 256;

    /// How many values each thread of a fast kernel asks for before it waits for the first.
    pub const ITEMS_PER_THREAD: usize = 32;

    /// The values that one block of `sum_shuffle` or `scan_look_back` takes.
    pub const TILE_ITEMS: usize = THREADS * ITEMS_PER_THREAD;

    /// The words that each tile has in the `status` of `scan_look_back`. They fill a line of the cache, since
    /// blocks that wait at one line hold each other up.
    pub const STATUS_WORDS: usize = 16;

    /// `transpose_tiled` turns over squares of this side, this many rows at a time.
    pub const SIDE: usize = 64;
    pub const ROWS_AT_ONCE: usize = 8;

    /// One for each value of a byte.
    pub const BINS: usize = 256;

    /// In a block of `histogram_private`, and the 8-byte words that each of them takes at a time.
    pub const COUNTING_THREADS: usize = 512;
    pub const WORDS: usize = 4;

    /// The most threads that `softmax_registers` gives a row.
    pub const MOST_THREADS: usize = 1024;
}

/// Those of the kernels for attention.
pub mod attention {
    /// The most columns that a head can have.
    pub const MAX_D: usize = 128;

    /// A block's queries in `attention_online` and in `attention_wgmma`.
    pub const ONLINE_QUERIES: usize = 16;
    pub const WGMMA_QUERIES: usize = 128;

    /// In a block of `attention_decode`, and how many of those an SM holds.
    pub const DECODE_THREADS: usize = 256;
    pub const DECODE_BLOCKS_AT_ONCE: usize = 2;
    /// The keys that each of its threads asks for before it waits for the first.
    pub const DECODE_KEYS: usize = 8;

    /// A block of `attention_parts` splits a tile of this many rows.
    pub const PART_ROWS: usize = 64;
    pub const PARTS_THREADS: usize = 256;
}
