//! What several rungs share, and the small kernels that run before or after them.

#[cfg(feature = "turing")]
pub mod copy_rows;
#[cfg(feature = "hopper")]
pub mod f16_parts;
#[cfg(feature = "hopper")]
pub mod ring;
pub mod schedule;
#[cfg(feature = "turing")]
pub mod sum_slices;
