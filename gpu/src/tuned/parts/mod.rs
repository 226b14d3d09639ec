//! What several tuned kernels share, and the small kernels that run before or after them.

#[macro_use]
mod entry;

#[cfg(any(feature = "turing", feature = "hopper"))]
pub mod block_reduce;
#[cfg(feature = "turing")]
pub mod copy_rows;
#[cfg(feature = "hopper")]
pub mod epilogue;
#[cfg(feature = "hopper")]
pub mod float_parts;
#[cfg(feature = "hopper")]
pub mod ping_pong;
#[cfg(feature = "hopper")]
pub mod pipeline;
pub mod rasterisation;
#[cfg(feature = "hopper")]
pub mod roles;
pub mod split_k;
#[cfg(feature = "hopper")]
pub mod splitting;
#[cfg(any(feature = "turing", feature = "hopper"))]
pub mod sum_slices;
#[cfg(feature = "hopper")]
pub mod tile_scheduler;
