//! warplab's fastest kernels, as functions on a device's buffers.
//!
//! Each takes a stream, its inputs and then its output. It puts its launches on the stream and waits
//! for nothing, so it can be recorded in a graph. Any view will do as an argument.
//!
//! ```
//! use warplab_runtime::{Device, ndarray::array};
//!
//! let device = Device::open()?;
//! let a = device.upload(&array![[1.0_f32, 2.0], [3.0, 4.0]])?;
//! let (mut c, mut total) = (device.uninit([2, 2])?, device.uninit(1)?);
//! warplab_ops::matmul(&device, &a, &a, &mut c)?;
//! warplab_ops::sum(&device, &c, &mut total)?;
//! assert_eq!(total.to_vec()?, [7.0 + 10.0 + 15.0 + 22.0]);
//! # Ok::<(), warplab_runtime::Error>(())
//! ```
//!
//! # Errors
//!
//! Shapes that do not go together are an [`Error::Invalid`](warplab_runtime::Error::Invalid) that names
//! both. No result is checked against the CPU.

// Each module also has its kernels' launches, which warplab's command line runs one by one.
#[doc(hidden)]
pub mod add;
#[doc(hidden)]
pub mod attention;
#[doc(hidden)]
pub mod histogram;
#[doc(hidden)]
pub mod image;
mod launching;
#[doc(hidden)]
pub mod matmul;
#[doc(hidden)]
pub mod ptx;
#[doc(hidden)]
pub mod scan;
#[doc(hidden)]
pub mod softmax;
#[doc(hidden)]
pub mod sum;
#[doc(hidden)]
pub mod transpose;

// The sizes that the kernels were compiled with.
#[doc(hidden)]
pub use warplab_kernels::{layout, sizes, tilings};

#[doc(inline)]
pub use {
    add::{Addend, add},
    attention::{Mask, attention},
    histogram::histogram,
    image::brighten,
    matmul::{Factor, matmul},
    scan::scan,
    softmax::softmax,
    sum::sum,
    transpose::transpose,
};
