//! The kernels. `cargo xtask build-ptx` compiles this crate once for each feature, into `ptx/`.
//!
//! Read `course/` in the order of its numbers. `tuned/` has what `matmul` and `attention` choose from, and
//! `mistakes/` the broken kernels that the checker catches.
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

// First, because the tuned kernels use its macros. The host has it under the same name.
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
#[macro_use]
#[path = "tuned/tilings.rs"]
pub mod tilings;

#[cfg(any(feature = "attention", feature = "attention-hopper"))]
#[path = "tuned/attention/mod.rs"]
pub mod attention;
pub mod course;
#[cfg(feature = "mistakes")]
pub mod mistakes;
#[cfg(feature = "probes")]
pub mod probes;
pub mod sizes;
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
pub mod tuned;

#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
use kit::raw::layout;
