//! C = A × B, by the quickest of the tuned GEMM kernels.
//!
//! `candidates` lists every way to launch a kernel on a shape, and `schedule` says which tiles each
//! gives its blocks. `cost` predicts their times, `choice` takes the quickest, and `launches` makes
//! its launches. `rungs` has those of the course's kernels, one of which serves the oldest GPUs.

mod candidates;
mod choice;
pub mod cost;
mod launches;
mod rungs;
mod schedule;
pub mod splitting;

pub use candidates::{Candidate, Family, Gemm};
pub use choice::{CHOSEN_FROM, candidates, choose};
pub use launches::{FALLBACK_ENTRY, Launches};
pub use rungs::Rung;
use warplab_runtime::bytemuck::Pod;
use warplab_runtime::ndarray::Ix2;
use warplab_runtime::raw::Element;
use warplab_runtime::{BufferRef, Error, Result, Stream, bf16, f16};

use crate::launching::{check_output, launch_aligned};

/// `f32`, `bf16` or `f16`.
pub trait Factor: Pod + sealed::Sealed {}
impl<T: Pod + sealed::Sealed> Factor for T {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for super::bf16 {}
    impl Sealed for super::f16 {}
}

/// C = A × B, by the fastest kernel for this device, type and shape. Every sum is made in f32.
///
/// While it runs it may take as much memory again as the three matrices, and 64 MiB. A view that does
/// not start on a multiple of 16 bytes is copied first.
pub fn matmul<T: Factor>(
    stream: &Stream,
    a: &BufferRef<T, Ix2>,
    b: &BufferRef<T, Ix2>,
    c: &mut BufferRef<T, Ix2>,
) -> Result<()> {
    let ((m, k), (rows_of_b, n)) = (a.dim(), b.dim());
    if k != rows_of_b {
        return Err(Error::Invalid(format!(
            "cannot multiply {m}x{k} by {rows_of_b}x{n}: A has {k} columns, and B has {rows_of_b} rows"
        )));
    }
    check_output("matmul", c.shape(), &[m, n], || format!("A is {m}x{k} and B is {k}x{n}"))?;
    if a.is_empty() || b.is_empty() {
        return stream.clear(c);
    }
    let element = Element::of::<T>().expect("a factor is a number");
    let candidate = choose(Gemm::new(stream.info(), element, &[m, k, n]), None)?;
    let buffers = [a.as_any(), b.as_any(), c.as_any_mut()];
    launch_aligned(stream, buffers, |buffers| Ok(candidate.launches(stream, buffers)?.all))
}
