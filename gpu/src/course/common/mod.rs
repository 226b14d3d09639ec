//! What several of the course's kernels use.

pub mod block_items;
