//! C = A × B, by the quickest of the tuned GEMM kernels.
//!
//! `candidates` lists every way to launch a kernel on a shape, and `schedule` says which tiles each
//! gives its blocks. `cost` predicts their times, `choice` takes the quickest, and `launches` makes
//! its launches.

mod candidates;
mod choice;
pub mod cost;
mod launches;
mod schedule;
pub mod splitting;

pub use candidates::{Candidate, Family, Gemm};
pub use choice::{CHOSEN_FROM, candidates, choose};
pub use launches::Launches;
use warplab_runtime::bytemuck::Pod;
use warplab_runtime::ndarray::Ix2;
use warplab_runtime::raw::Element;
use warplab_runtime::{Buffer, BufferRef, Error, Result, Stream, bf16, f16};

use crate::launching::{check_output, launch_all};

/// The kernels load 16 bytes at a time from a matrix's start.
const ALIGNMENT: u64 = 16;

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
    if !c.address().is_multiple_of(ALIGNMENT) {
        let mut aligned = stream.uninit([m, n])?;
        matmul(stream, a, b, &mut aligned)?;
        return stream.copy(&aligned, c);
    }
    let copies = (aligned_copy(stream, a)?, aligned_copy(stream, b)?);
    let (a, b) = (copies.0.as_deref().unwrap_or(a), copies.1.as_deref().unwrap_or(b));

    let element = Element::of::<T>().expect("a factor is a number");
    let candidate = choose(Gemm::new(stream.info(), element, &[m, k, n]), None)?;
    launch_all(stream, candidate.launches(stream, [&a.as_any(), &b.as_any(), &c.as_any_mut()])?.all)
}

/// None if the matrix is aligned as it is.
fn aligned_copy<T: Pod>(
    stream: &Stream,
    matrix: &BufferRef<T, Ix2>,
) -> Result<Option<Buffer<T, Ix2>>> {
    if matrix.address().is_multiple_of(ALIGNMENT) {
        return Ok(None);
    }
    let mut copy = stream.uninit(matrix.raw_dim())?;
    stream.copy(matrix, &mut copy)?;
    Ok(Some(copy))
}
