//! The kernels that `attention` chooses from. All are safe, and all keep the online softmax of the course.
//!
//! | file | for |
//! | --- | --- |
//! | `pipelined` | bf16 and f16, on the tensor cores |
//! | `split` | f32, on the tensor cores, from the f16 parts that `parts` makes |
//! | `decode` | a few queries, on the CUDA cores |
//! | `combine` | the end of *split-KV*, in which each slice of the keys goes to a block of its own |
//!
//! `softmax` is that of `pipelined`. `scores` and `row` have what they share.

// The index of a loop over registers says which element is meant.
#![allow(clippy::needless_range_loop)]
// `build-ptx` turns on `div_ceil`, which Rust 1.63 has only as a feature.
#![allow(clippy::incompatible_msrv)]

// Both files of PTX have these two, since only Hopper's can start early.
pub mod combine;
pub mod decode;
#[cfg(feature = "attention-hopper")]
pub mod parts;
#[cfg(feature = "attention-hopper")]
pub mod pipelined;
pub mod row;
pub mod scores;
#[cfg(feature = "attention-hopper")]
pub mod softmax;
#[cfg(feature = "attention-hopper")]
pub mod split;
