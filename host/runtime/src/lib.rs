//! Runs kernels on an NVIDIA GPU, or where there is none on a simulator that checks every access.
//!
//! A [`Device`] holds [`Buffer`]s. Copies and launches join a [`Stream`], and the host goes on
//! without waiting for them. The runtime orders all that touches one buffer, so nothing frees, reads
//! or overwrites what a kernel is using.
//!
//! ```
//! use warplab_runtime::{Device, ndarray::array};
//!
//! let device = Device::open()?;
//! let a = device.upload(&array![[1.0_f32, 2.0], [3.0, 4.0]])?;
//! let mut b = device.zeros([3, 2])?;
//! device.copy(&a.rows(1..), &mut b.rows_mut(..1))?;
//! assert_eq!(b.download()?, array![[3.0, 4.0], [0.0, 0.0], [0.0, 0.0]]);
//! # Ok::<(), warplab_runtime::Error>(())
//! ```
//!
//! Each module below uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `units`, `element`, `report`, `error`, `host_memory` | what the rest is said in |
//! | `backend` | what a GPU and the simulator have in common, in addresses and bytes |
//! | `cuda`, `simulated`, `dry` | the backends |
//! | `hazards`, `profile` | which stream has to wait for which; where the time went |
//! | `context` | a backend with its hazards: all work goes through here |
//! | `memory`, `buffer` | device memory, and its typed and borrowed forms |
//! | `launch`, `graph`, `event` | a kernel with its arguments; recorded work; a point in a stream |
//! | `stream`, `device` | what a program calls |
//! | `typed` | what the launchers that `#[kernel]` writes call |
#![warn(missing_docs)]

#[cfg_attr(
    not(all(feature = "cuda", target_os = "linux", target_arch = "x86_64")),
    allow(dead_code, reason = "some of it is for a GPU alone")
)]
mod backend;
mod buffer;
mod context;
#[cfg_attr(
    not(all(feature = "cuda", target_os = "linux", target_arch = "x86_64")),
    path = "cuda/absent.rs"
)]
mod cuda;
mod device;
mod dry;
mod element;
mod error;
mod event;
mod graph;
mod hazards;
mod host_memory;
mod launch;
mod memory;
mod profile;
#[doc(hidden)]
pub mod report;
mod simulated;
mod stream;
#[doc(hidden)]
mod tiles;
pub mod typed;
#[doc(hidden)]
pub mod units;

pub use buffer::{Buffer, BufferRef, View, ViewMut};
pub use device::Device;
pub use error::{Error, Result};
pub use event::Event;
pub use graph::Graph;
pub use half::{bf16, f16};
pub use profile::{KernelTime, Profile, ProfiledLaunch};
pub use stream::Stream;
pub use typed::{Launching, Sides};
pub use warplab_estimate::{Counters, Estimate, Limit};
pub use warplab_sim::{Fault, FaultKind};
pub use {bytemuck, ndarray};

/// The layer under the typed one: buffers whose type is known only when the program runs, and launches
/// of any PTX.
pub mod raw {
    pub use warplab_ptx::Module;

    pub use crate::backend::{Description, DeviceInfo, Fusing, Start};
    pub use crate::cuda::{HAS_GPU_BACKEND, driver_is_simulated, driver_version};
    pub use crate::device::{driver_is_too_old, gpu_is_too_old};
    pub use crate::element::Element;
    pub use crate::host_memory::check_memory;
    pub use crate::launch::{Arg, Launch, blocks};
    pub use crate::memory::AnyBuffer;
    pub use crate::tiles::Tiles;
}
