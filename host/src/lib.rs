//! Runs and checks GPU kernels written in Rust, on a GPU or without one.
#![allow(dead_code, unused_imports)]

mod array;
mod catalogue;
mod cli;
mod device;
mod cuda;
mod error;
mod files;
mod launch;
mod limits;
mod ops;
mod ptx {
    pub const TEACHING: &str = "";
}
mod scalar;
#[path = "../../gpu/src/shapes.rs"]
mod shapes;
mod simulator;
mod validate;

#[doc(hidden)]
pub use cli::main as command_line;
pub use device::Device;
pub use error::Error;
