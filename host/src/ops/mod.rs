//! The operations. Each folder has all that is particular to one: how it is asked for, its
//! reference, and its kernels with their launches.
//!
//! The fastest kernels' launches are in the crate `warplab-ops`, beside the library's functions.
//! Nothing here knows which device it runs on.

pub mod add;
pub mod attention;
pub mod histogram;
pub mod image;
pub mod index;
pub mod kernel;
pub mod matmul;
pub mod operation;
pub mod random;
mod rounded;
pub mod scan;
pub mod shown;
pub mod softmax;
mod streaming;
pub mod sum;
#[cfg(test)]
mod testing;
pub mod transpose;
mod values;
