//! Stands in for the GPU backend where that is left out.

use crate::backend::{Backend, DeviceInfo, Fusing, Queue};
use crate::error::{Error, Result};

/// Whether this build can use a GPU at all.
pub const HAS_GPU_BACKEND: bool = false;

fn left_out<T>() -> Result<T> {
    let why = if cfg!(feature = "cuda") {
        "exists only on x86-64 Linux"
    } else {
        "needs the feature `cuda`"
    };
    Err(Error::Unsupported(format!("this build has no GPU backend, which {why}")))
}

pub fn open(_: Option<Queue>, _: Fusing) -> Result<(Box<dyn Backend>, DeviceInfo, Queue)> {
    left_out()
}

/// The newest CUDA that the driver supports.
///
/// # Errors
/// Always, in this build.
pub fn driver_version() -> Result<String> {
    left_out()
}

/// Whether the driver is that of `warplab exec`.
pub fn driver_is_simulated() -> bool {
    false
}
