//! c = a + b, element by element. The kernels differ only in which thread takes which element.
//!
//! A kernel cannot be generic, so each file has one generic function and an entry for each type.
//! `Wrapping<i32>` is an `i32` whose sums wrap.

#[cfg(feature = "teaching")]
pub mod block_stride;
#[cfg(feature = "teaching")]
pub mod grid_stride;
#[cfg(feature = "teaching")]
pub mod per_thread;
#[cfg(feature = "teaching")]
pub mod serial;
#[cfg(feature = "turing")]
pub mod vectorised;
