//! The kernels. `cargo xtask build-ptx` compiles this crate once for each feature, into `ptx/`.
//!
//! Start with `add/`, then read `matmul/` from `naive` on.
//!
//! A kernel is an `unsafe fn` because thousands of threads run it at once over the same output
//! pointer. Its `# Safety` section says what the launch must provide. A slice reaches it as two
//! PTX parameters: the pointer, then the length.

#![cfg_attr(
    target_os = "cuda",
    no_std,
    feature(register_attr, asm_experimental_arch, asm_const),
    register_attr(nvvm_internal)
)]
// `#[kernel]` makes a function `extern "C"`, where rust-cuda does define how slices are passed.
#![allow(improper_ctypes_definitions)]

#[cfg(any(feature = "teaching", feature = "turing"))]
pub mod add;
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
pub mod device;
#[cfg(feature = "teaching")]
pub mod image;
#[cfg(feature = "teaching")]
pub mod index;
#[cfg(any(feature = "teaching", feature = "turing", feature = "ampere", feature = "hopper"))]
pub mod matmul;
#[cfg(feature = "mistakes")]
pub mod mistakes;
#[cfg(feature = "probes")]
pub mod probes;
pub mod shapes;
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
pub mod tilings;
