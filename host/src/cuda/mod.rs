//! What the command line wants of a GPU beyond the runtime: the peers of `bench`, and what kernels print.
#![allow(unsafe_code)]

mod bare;
mod cublas;
mod printing;

pub use bare::BareLaunch;
pub use cublas::{Cublas, version as cublas_version};
pub use printing::capture as capture_printing;
