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
// Much of the catalogue is there for the command line, and timing needs a GPU.
#![cfg_attr(
    not(all(feature = "cli", feature = "cuda", target_os = "linux", target_arch = "x86_64")),
    allow(dead_code)
)]

mod api;
mod array;
#[cfg(feature = "cli")]
mod bench;
mod bytes;
mod catalogue;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod crates;
#[cfg_attr(
    not(all(feature = "cuda", target_os = "linux", target_arch = "x86_64")),
    path = "cuda/absent.rs"
)]
mod cuda;
mod device;
mod error;
mod expected;
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod learn;
mod limits;
#[cfg(feature = "cli")]
mod mistakes;
mod on_gpu;
mod ops;
mod outcome;
mod reading;
mod run;
mod scalar;
mod simulator;
mod task;
#[cfg(feature = "cli")]
mod tune;
mod variables;
mod verify;
#[cfg(feature = "cli")]
mod views;
mod work;

use warplab_runtime::units;

pub use api::{Call, Failure, Parameter, Ptx, Report};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
pub use device::Device;
pub use error::Error;
pub use expected::Tolerance;
pub use half::{bf16, f16};
pub use scalar::Scalar;
pub use warplab_estimate::{Counters, Counts};
pub use warplab_estimate::{Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};
pub use warplab_ptx::Location;
pub use warplab_sim::{Fault, FaultKind, Memory, Party, Target, Thread};
pub use {bytemuck, ndarray, warplab_ops, warplab_runtime as runtime};
