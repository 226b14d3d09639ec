//! Runs and checks GPU kernels written in Rust, on a GPU or without one.

mod error;
mod launch;
mod simulator;

pub use error::Error;
