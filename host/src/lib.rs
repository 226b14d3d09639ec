//! Runs and checks GPU kernels written in Rust, on a GPU or without one.

mod error;
mod launch;

pub use error::Error;
