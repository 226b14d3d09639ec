//! The kernels to learn from, numbered in reading order. Each adds one idea to those before it.
//!
//! | files | what they teach | guide |
//! | --- | --- | --- |
//! | 1 to 7 | Which thread takes which element. Each add is one generic function with an entry for each type, because a kernel cannot be generic. | 1 |
//! | 8 to 12 | The matrix product C = A × B, where `c[i][j]` is the sum over r of `a[i][r] * b[r][j]`. All matrices are row-major. | 2 and 7 |
//! | 13 to 19 | The ladder to the tensor cores, in safe code. Each file stands alone, so it can be copied into a crate of yours. | 3 |
//! | 20 to 29 | Operations whose speed is that of memory, each plain and then fast. In the fast ones every element crosses the memory bus once, and each thread has many loads in flight. | 8 |
//! | 30 to 32 | Attention: as its formula reads, with an online softmax, and on the tensor cores. These are safe, and stand alone too. | 9 |
//!
//! The ladder has the field's names. The product is a GEMM (general matrix multiply): A is M × K, B is
//! K × N, and `kk` is an index along K. A block's tile is BM × BN and goes BK along K at each step. A
//! thread's part of it is TM × TN running sums, its accumulators.

// The index of a loop over registers says which element is meant.
#![allow(clippy::needless_range_loop)]
// `build-ptx` turns on `div_ceil`, which Rust 1.63 has only as a feature.
#![allow(clippy::incompatible_msrv)]

#[cfg(feature = "streaming")]
pub mod common;

#[cfg(feature = "teaching")]
#[path = "01_index.rs"]
pub mod index;

#[cfg(feature = "teaching")]
#[path = "02_add_serial.rs"]
pub mod add_serial;

#[cfg(feature = "teaching")]
#[path = "03_add_block_stride.rs"]
pub mod add_block_stride;

#[cfg(feature = "teaching")]
#[path = "04_add_grid_stride.rs"]
pub mod add_grid_stride;

#[cfg(feature = "teaching")]
#[path = "05_add_per_thread.rs"]
pub mod add_per_thread;

#[cfg(feature = "turing")]
#[path = "06_add_vectorised.rs"]
pub mod add_vectorised;

#[cfg(feature = "teaching")]
#[path = "07_image.rs"]
pub mod image;

#[cfg(feature = "teaching")]
#[path = "08_naive.rs"]
pub mod naive;

#[cfg(feature = "teaching")]
#[path = "09_atomic.rs"]
pub mod atomic;

#[cfg(feature = "teaching")]
#[path = "10_tiled.rs"]
pub mod tiled;

#[cfg(feature = "safe")]
#[path = "11_safe_naive.rs"]
pub mod safe_naive;

#[cfg(feature = "safe")]
#[path = "12_safe_tiled.rs"]
pub mod safe_tiled;

#[cfg(feature = "turing")]
#[path = "13_shared_tiles.rs"]
pub mod shared_tiles;

#[cfg(feature = "turing")]
#[path = "14_registers.rs"]
pub mod registers;

#[cfg(feature = "ampere")]
#[path = "15_double_buffered.rs"]
pub mod double_buffered;

#[cfg(feature = "ampere")]
#[path = "16_vector_loads.rs"]
pub mod vector_loads;

#[cfg(feature = "ampere")]
#[path = "17_warp_tiles.rs"]
pub mod warp_tiles;

#[cfg(feature = "ampere")]
#[path = "18_safe_mma.rs"]
pub mod safe_mma;

#[cfg(feature = "hopper")]
#[path = "19_safe_wgmma.rs"]
pub mod safe_wgmma;

#[cfg(feature = "streaming")]
#[path = "20_sum_tree.rs"]
pub mod sum_tree;

#[cfg(feature = "streaming")]
#[path = "21_sum_shuffle.rs"]
pub mod sum_shuffle;

#[cfg(feature = "streaming")]
#[path = "22_scan_blocks.rs"]
pub mod scan_blocks;

#[cfg(feature = "streaming")]
#[path = "23_scan_look_back.rs"]
pub mod scan_look_back;

#[cfg(feature = "streaming")]
#[path = "24_transpose_naive.rs"]
pub mod transpose_naive;

#[cfg(feature = "streaming")]
#[path = "25_transpose_tiled.rs"]
pub mod transpose_tiled;

#[cfg(feature = "streaming")]
#[path = "26_histogram_atomic.rs"]
pub mod histogram_atomic;

#[cfg(feature = "streaming")]
#[path = "27_histogram_private.rs"]
pub mod histogram_private;

#[cfg(feature = "streaming")]
#[path = "28_softmax_rows.rs"]
pub mod softmax_rows;

#[cfg(feature = "streaming")]
#[path = "29_softmax_registers.rs"]
pub mod softmax_registers;

#[cfg(feature = "attention")]
#[path = "30_attention_scores.rs"]
pub mod attention_scores;

#[cfg(feature = "attention")]
#[path = "31_attention_online.rs"]
pub mod attention_online;

#[cfg(feature = "attention-hopper")]
#[path = "32_attention_wgmma.rs"]
pub mod attention_wgmma;

/// Holds the sizes that a file states to those that the host launches it with.
macro_rules! launched_with {
    ($($feature:literal $kernel:ident: $($own:ident = $($module:ident)::+ $(.$field:ident)?),+;)*) => {$(
        #[cfg(feature = $feature)]
        const _: () = assert!($($kernel::$own == crate::sizes::$($module)::+$(.$field)?)&&+);
    )*};
}

launched_with! {
    "safe" safe_tiled: SMALL = SMALL_SAFE_TILE, LARGE = LARGE_SAFE_TILE;
    "turing" shared_tiles: BM = SHARED_TILES.m, BN = SHARED_TILES.n, BK = SHARED_TILES.k;
    "turing" registers: BM = REGISTERS.m, BN = REGISTERS.n, BK = REGISTERS.k;
    "ampere" double_buffered: BM = TWO_STAGES.m, BN = TWO_STAGES.n, BK = TWO_STAGES.k;
    "ampere" vector_loads: BM = TWO_STAGES.m, BN = TWO_STAGES.n, BK = TWO_STAGES.k, PADDING = TRANSPOSED_PADDING;
    "ampere" warp_tiles: BM = TWO_STAGES.m, BN = TWO_STAGES.n, BK = TWO_STAGES.k, PADDING = TRANSPOSED_PADDING;
    "ampere" safe_mma: BM = SAFE_MMA.m, BN = SAFE_MMA.n, BK = SAFE_MMA.k, STAGES = SAFE_MMA.stages;
    "hopper" safe_wgmma: BM = SAFE_WGMMA.m, BN = SAFE_WGMMA.n, BK = SAFE_WGMMA.k, STAGES = SAFE_WGMMA.stages;
    "attention" attention_online: MAX_D = attention::MAX_D, WARPS = attention::ONLINE_QUERIES;
    "attention-hopper" attention_wgmma: BM = attention::WGMMA_QUERIES;
}
