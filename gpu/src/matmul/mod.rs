//! C = A × B, where A is rows × inner, B is inner × cols, and all three are row-major:
//! `c[i][j]` is the sum over r of `a[i][r] * b[r][j]`.
//!
//! `naive`, `atomic` and `tiled` are plain `cuda_std`, and `safe_naive` and `safe_tiled` are written
//! with the kit. After them comes a ladder on which each rung adds one idea: `shared_tiles`,
//! `registers`, `double_buffered`, `vector_loads`, `warp_tiles`, `pipelined`, `mma`, `wgmma`, `split`,
//! `fused_split`. Beside it stand `thin` and `shallow`, for shapes with one very short side.

// The index of a loop over registers says which row or column is meant.
#![allow(clippy::needless_range_loop)]

#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
#[macro_use]
pub mod parts;

#[cfg(feature = "teaching")]
pub mod atomic;
#[cfg(feature = "teaching")]
pub mod naive;
#[cfg(feature = "teaching")]
pub mod tiled;

#[cfg(feature = "safe")]
pub mod safe_naive;
#[cfg(feature = "safe")]
pub mod safe_tiled;

#[cfg(feature = "turing")]
pub mod registers;
#[cfg(feature = "turing")]
pub mod shared_tiles;
#[cfg(feature = "turing")]
pub mod thin;

#[cfg(feature = "ampere")]
pub mod double_buffered;
#[cfg(feature = "ampere")]
pub mod mma;
#[cfg(feature = "ampere")]
pub mod pipelined;
#[cfg(feature = "ampere")]
pub mod shallow;
#[cfg(feature = "ampere")]
pub mod vector_loads;
#[cfg(feature = "ampere")]
pub mod warp_tiles;

#[cfg(feature = "hopper")]
pub mod fused_split;
#[cfg(feature = "hopper")]
pub mod split;
#[cfg(feature = "hopper")]
pub mod wgmma;
