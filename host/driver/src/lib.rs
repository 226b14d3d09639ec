//! A CUDA driver and runtime whose GPU is the simulator, for programs that know nothing of it.
//!
//! ```text
//! the program --> libcuda.so.1 (shim/) --socket--> this crate --> warplab-sim
//! ```
//!
//! [`run`] starts a program with the shim on its library path, and serves each of its processes
//! on a thread and a simulator of their own. A call turns into an operation, which a stream
//! does at once, holds back behind a host function, or captures into a graph: see `work::queue`.
//! What a GPU could have done in another order is found by bookkeeping: see `state::streams`.
//!
//! Each module below uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `status`, `names`, `profile`, `report` | what the program is told, and what its author is told |
//! | `source` | reads the line that made a call, for a buffer's name or a launch's arguments |
//! | `images` | finds the PTX in a fatbin or a cubin, and links several texts |
//! | `fetching`, `program` | the other process and its memory |
//! | `state` | contexts, streams, allocations and modules |
//! | `work` | allocating, copying, loading and launching, with the checks of each |
//! | `api` | CUDA's functions, as tables that lead to the work |
//! | `environment`, `signals`, `server` | sets the program up, ends it when told to, and answers it |
#![cfg_attr(not(has_shim), allow(dead_code))]

#[cfg(has_shim)]
mod api;
#[cfg(has_shim)]
mod environment;
#[cfg(has_shim)]
mod fetching;
#[cfg(has_shim)]
mod images;
mod names;
mod profile;
#[cfg(has_shim)]
mod program;
mod report;
#[cfg(has_shim)]
mod server;
#[cfg(has_shim)]
mod signals;
#[cfg(has_shim)]
mod source;
#[cfg(has_shim)]
mod state;
#[cfg(has_shim)]
mod status;
#[cfg(has_shim)]
#[path = "../shim/src/wire.rs"]
#[allow(dead_code, reason = "some of it is for the shim alone")]
mod wire;
#[cfg(has_shim)]
mod work;

pub use profile::Profile;
pub use report::{Culprit, Finding, Launched, Launches, Listener, Mention, News, Report};
#[cfg(has_shim)]
pub use server::run;

#[derive(Clone)]
pub struct Options {
    /// For each process's simulator.
    pub settings: warplab_sim::Settings,
    /// Each launch is tried under the seeds from 1 to this too.
    pub schedules: u64,
}

/// Why the program did not run.
#[derive(Debug)]
pub enum Error {
    CannotStart(std::io::Error),
    /// The libraries or their socket cannot be set up here.
    CannotServe(String),
}

#[cfg(not(has_shim))]
pub fn run(
    _: &mut std::process::Command,
    _: &Options,
    _: Listener,
) -> Result<(std::process::ExitStatus, Report), Error> {
    Err(Error::CannotServe("exec needs x86-64 Linux with glibc; on Windows, WSL will do".into()))
}
