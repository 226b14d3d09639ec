//! The ways in which a request ends without a verdict on the kernel are the runtime's.

pub use warplab_runtime::{Error, Result};
