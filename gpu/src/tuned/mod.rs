//! The GEMM kernels that `matmul` chooses from, each in several variants. They are written for speed,
//! and use the names that `course/mod.rs` explains.
//!
//! `pipelined`, `mma` and `wgmma` take the course's ladder further, and fit it to any shape. `split` and
//! `fused_split` put f32 on the tensor cores. `thin` and `shallow` are for shapes with one very short side.
//! `attention/` is a module of its own.

// The index of a loop over registers says which row or column is meant.
#![allow(clippy::needless_range_loop)]

#[macro_use]
pub mod parts;

#[cfg(feature = "turing")]
pub mod thin;

#[cfg(feature = "ampere")]
pub mod mma;
#[cfg(feature = "ampere")]
pub mod pipelined;
#[cfg(feature = "ampere")]
pub mod shallow;

#[cfg(feature = "hopper")]
pub mod fused_split;
#[cfg(feature = "hopper")]
pub mod split;
#[cfg(feature = "hopper")]
pub mod wgmma;
