//! Runs and checks GPU kernels written in Rust, on a GPU or without one.
#![allow(dead_code, unused_imports)]

mod array;
mod bench;
mod catalogue;
mod cli;
mod cuda;
mod device;
mod error;
mod files;
mod launch;
mod limits;
mod ops;
mod ptx;
mod scalar;
#[path = "../../gpu/src/shapes.rs"]
mod shapes;
mod simulator;
#[allow(dead_code, reason = "some of it is for the kernels alone")]
#[path = "../../gpu/src/tilings.rs"]
#[rustfmt::skip]
mod tilings;
mod validate;

#[doc(hidden)]
pub use cli::main as command_line;
pub use device::Device;
pub use error::Error;
