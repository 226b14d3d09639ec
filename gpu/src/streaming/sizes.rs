//! Sizes that these kernels and their launches must agree on. The host compiles this file too.

/// In a block, unless a kernel says otherwise.
pub const THREADS: usize = 256;

/// How many values each thread of a fast kernel asks for before it waits for the first.
pub const DEPTH: usize = 32;

/// The values that one block of `sum_shuffle` or `scan_look_back` takes.
pub const PIECE: usize = THREADS * DEPTH;

/// The words that each piece has on the board of `scan_look_back`. They fill a line of the cache, since
/// blocks that wait at one line hold each other up.
pub const POSTS: usize = 16;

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
