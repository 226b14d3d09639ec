//! Operations that do so little with each element that memory sets their speed. Each has a plain
//! kernel, with no `unsafe`, and a fast one.
//!
//! The fast ones share two ideas: every element crosses the memory bus once, and each thread has many
//! loads on their way at a time.

// The index of a loop over registers says which element is meant.
#![allow(clippy::needless_range_loop)]

pub mod histogram_atomic;
pub mod histogram_private;
pub mod scan_blocks;
pub mod scan_look_back;
mod share;
pub mod sizes;
pub mod softmax_registers;
pub mod softmax_rows;
pub mod sum_shuffle;
pub mod sum_tree;
pub mod transpose_naive;
pub mod transpose_tiled;
