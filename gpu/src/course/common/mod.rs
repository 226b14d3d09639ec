//! What several of the course's kernels use.

#[cfg(feature = "streaming")]
pub mod block_items;
#[cfg(feature = "ampere")]
pub mod outer_product;
#[cfg(any(feature = "turing", feature = "ampere", feature = "hopper"))]
pub mod rasterisation;
