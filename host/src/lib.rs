//! Runs and checks GPU kernels written in Rust, on a GPU or without one.
//!
//! Open a [`Device`], then [`multiply`](Device::multiply) or [`add`](Device::add) on it. To check
//! your own kernel, load its [`Ptx`] and launch it with a [`Call`], or [`verify`](Device::verify)
//! it against a built-in one. Races and other faults come back as [`Fault`] values.
//!
//! ```
//! use warplab::{Device, ndarray::Array2};
//!
//! let device = Device::open();
//! let ones = Array2::<f32>::ones((3, 3));
//! assert_eq!(device.multiply(&ones, &ones)?, ones * 3.0);
//! # Ok::<(), warplab::Error>(())
//! ```
#![warn(missing_docs)]

mod api;
mod array;
mod bench;
mod bytes;
mod catalogue;
mod cli;
mod cuda;
mod device;
mod error;
mod files;
mod launch;
mod limits;
mod mistakes;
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

pub use api::{Call, Failure, Parameter, Ptx, Report};
#[doc(hidden)]
pub use cli::main as command_line;
pub use device::Device;
pub use error::Error;
pub use half::{bf16, f16};
pub use ndarray;
pub use scalar::Scalar;
pub use warplab_sim::{Fault, FaultKind, Location, Memory, Party, Target, Thread};
