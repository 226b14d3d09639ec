//! `c[i] = a[i] + b[i]`

use warplab_runtime::bytemuck::Pod;
use warplab_runtime::ndarray::Dimension;
use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, blocks};
use warplab_runtime::units::shape_text;
use warplab_runtime::{BufferRef, Error, Result, Stream};

use crate::launching::{check_alike, is_aligned, launch_all};
use crate::ptx::{self, row_of};
use crate::sizes::ADD_WIDTH;
use crate::tilings::STREAMING_THREADS;

pub const BLOCK: [u32; 3] = row_of(STREAMING_THREADS);

/// A kernel's entries, for f32 and for i32.
pub type Entries = [&'static str; 2];
pub const PER_THREAD: Entries = ["add_per_thread_f32", "add_per_thread_i32"];

/// `f32` or `i32`.
pub trait Addend: Pod + sealed::Sealed {}
impl Addend for f32 {}
impl Addend for i32 {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for i32 {}
}

/// c = a + b, element by element. Sums of `i32` wrap.
pub fn add<T: Addend, D: Dimension>(
    stream: &Stream,
    a: &BufferRef<T, D>,
    b: &BufferRef<T, D>,
    c: &mut BufferRef<T, D>,
) -> Result<()> {
    if a.shape() != b.shape() {
        let [a, b] = [a, b].map(|input| shape_text(input.shape()));
        return Err(Error::Invalid(format!("cannot add arrays of different shapes, {a} and {b}")));
    }
    check_alike("add", c.shape(), a.shape())?;
    if c.is_empty() {
        return Ok(());
    }
    let buffers = [a.as_any(), b.as_any(), c.as_any_mut()];
    let launch = match buffers.iter().all(is_aligned) {
        true => vectorised(buffers, BLOCK),
        false => launch(&ptx::TEACHING, PER_THREAD, buffers, blocks(c.len(), BLOCK[0]), BLOCK),
    };
    launch_all(stream, [launch])
}

/// Each thread takes four elements, with 16-byte accesses.
pub fn vectorised(buffers: [AnyBuffer; 3], block: [u32; 3]) -> Launch {
    let count = blocks(buffers[0].len().div_ceil(ADD_WIDTH), block[0]);
    launch(&ptx::TURING, ["add_vectorised_f32", "add_vectorised_i32"], buffers, count, block)
}

/// Of any of the kernels, which all take `(a: &[T], b: &[T], c: *mut T)`.
pub fn launch(
    module: &ptx::BuiltIn,
    [in_f32, in_i32]: Entries,
    buffers: [AnyBuffer; 3],
    count: u32,
    block: [u32; 3],
) -> Launch {
    let entry = if buffers[0].element() == Some(Element::I32) { in_i32 } else { in_f32 };
    let length = Arg::size(buffers[0].len());
    let [a, b, c] = buffers.map(|buffer| Arg::Pointer(buffer, 0));
    ptx::launch(module, entry, [count, 1, 1], block, vec![a, length.clone(), b, length, c])
}
