//! The kernels. `cargo xtask build-ptx` compiles this crate once for each feature, into `ptx/`.
//!
//! Start with `add/`, then read `matmul/` from `naive` on, and `streaming/`.
//!
//! In plain `cuda_std` a kernel is an `unsafe fn`, because thousands of threads run it at once over
//! the same output pointer. Its `# Safety` section says what the launch must provide. With the kit in
//! `kit/`, the types say it instead. A slice reaches a kernel as two PTX parameters: the pointer, then
//! the length.

#![cfg_attr(
    target_os = "cuda",
    no_std,
    feature(register_attr, asm_experimental_arch, asm_const),
    register_attr(nvvm_internal)
)]
// `#[kernel]` makes a function `extern "C"`, where rust-cuda does define how slices are passed.
#![allow(improper_ctypes_definitions)]

// Its panic handler serves the kernels that are written with the kit too.
extern crate cuda_std;

// First, because the kernels use its macros.
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
#[macro_use]
pub mod tilings;

#[cfg(any(feature = "teaching", feature = "turing"))]
pub mod add;
#[cfg(feature = "teaching")]
pub mod image;
#[cfg(feature = "teaching")]
pub mod index;
pub mod matmul;
#[cfg(feature = "mistakes")]
pub mod mistakes;
#[cfg(feature = "probes")]
pub mod probes;
pub mod shapes;
#[cfg(feature = "streaming")]
pub mod streaming;

#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
use kit::raw::layout;
