//! Executes PTX on the CPU and finds the faults in it.
//!
//! A [`Simulator`] holds memory and runs launches over it, a warp at a time. Each launch returns
//! its [`Findings`].
//!
//! Each module below uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `report`, `alu` | what comes out of a run; what each arithmetic instruction computes |
//! | `memory` | addresses, and the bytes that they lead to |
//! | `kernel` | decodes a kernel, once for all its launches |
//! | `threads` | a launch's geometry, and each warp's registers, stack and place in the code |
//! | `checks` | always run, and find the faults |
//! | `views` | only watch: the trace, the recording, and a [profiler](profiling) from another crate |
//! | `settings`, `scheduler` | how to run; which cluster starts, and which warp runs next |
//! | `machine` | executes instructions |
#![forbid(unsafe_code)]

mod alu;
mod checks;
mod error;
pub mod h100;
mod kernel;
mod lanes;
mod machine;
mod memory;
pub mod profiling;
mod report;
mod scheduler;
mod settings;
mod simulator;
mod threads;
mod views;

pub use error::Error;
pub use kernel::ReadSource;
pub use memory::address::ALIAS_SLOT;
pub use memory::tensor_map::{Dimension, TensorMap};
pub use report::*;
pub use settings::{Settings, ShowProgress};
pub use simulator::{Buffer, Contents, Simulator};
pub use views::{Views, Watch};
