//! Executes PTX on the CPU and finds the faults in it.
//!
//! [`Module::parse`] reads the text. A [`Device`] holds buffers and runs launches over them, a
//! warp at a time, while observers watch each access. It ends with a [`Report`].
#![forbid(unsafe_code)]

mod address;
mod alu;
mod device;
mod error;
mod lanes;
mod machine;
mod observers;
mod ptx;
mod report;

pub use device::{Buffer, Contents, DEFAULT_BUDGET, Device, Launch, Options, Progress, Sources};
pub use device::{MAX_SHARED_BYTES, MULTIPROCESSORS, SM};
pub use error::Error;
pub use machine::TensorMap;
pub use ptx::{Entry, Location, Module, Parameter, SharedArray, Type};
pub use report::*;
