//! Kernels that are wrong on purpose, one for each mistake that people often make.
//!
//! `warplab mistakes NAME` runs one in the simulator, and prints the comment at the top of its file.
//! None of them is safe to launch on a GPU.

#![allow(clippy::missing_safety_doc)]

pub mod barrier_in_branch;
pub mod early_return;
pub mod failed_bounds_check;
pub mod flat_launch;
pub mod grid_rounded_down;
pub mod misaligned_load;
pub mod never_zeroed;
pub mod no_barrier_after_fill;
pub mod no_barrier_before_refill;
pub mod no_bounds_check;
pub mod or_guard;
pub mod plain_add;
pub mod shared_overrun;
pub mod swapped_axes;
pub mod three_d_index;
pub mod wrong_row_length;
pub mod wrong_stride;
pub mod zero_stride;
