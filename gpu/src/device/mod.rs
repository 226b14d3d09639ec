//! What the tuned kernels need beyond `cuda_std`: one small wrapper for each PTX instruction.
//!
//! All `asm!` is in this folder. `#[gpu_only]` keeps it from the compiler that lints this crate.

#[cfg(any(feature = "ampere", feature = "hopper"))]
pub mod ampere;
#[cfg(feature = "hopper")]
pub mod hopper;
mod numbers;
mod unrolled;

pub use numbers::{Bf16, Quad, Stored};
