//! Sizes that the teaching kernels and their launches must agree on. The host compiles this file too.

/// The longest vector for which the threads of `add_grid_stride` print.
pub const MAX_PRINTED_LENGTH: usize = 65_536;

/// The largest K that `tiled` has shared memory for.
pub const MAX_TILE: usize = 64;

/// How many `u32`s each thread of `index` records.
pub const INDEX_RECORD_WORDS: usize = 8;

/// The two values of K that `safe_tiled` is compiled for: one to look at, and one warp.
pub const SMALL_SAFE_TILE: usize = 2;
pub const LARGE_SAFE_TILE: usize = 32;
