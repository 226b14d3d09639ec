//! c[i] = a[i] + b[i]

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
    let buffers = [&a.as_any(), &b.as_any(), &c.as_any_mut()];
    let are_aligned = buffers.into_iter().all(is_aligned);
    let one_each =
        || launch(&ptx::TEACHING, "add_per_thread", buffers, blocks(c.len(), BLOCK[0]), BLOCK);
    launch_all(stream, [if are_aligned { vectorised(buffers, BLOCK) } else { one_each() }])
}

/// Each thread takes four elements, with 16-byte accesses.
pub fn vectorised(buffers: [&AnyBuffer; 3], block: [u32; 3]) -> Launch {
    let count = blocks(buffers[0].len().div_ceil(ADD_WIDTH), block[0]);
    launch(&ptx::TURING, "add_vectorised", buffers, count, block)
}

/// Of any of the kernels, which all take `(a: &[T], b: &[T], c: *mut T)`.
pub fn launch(
    module: &ptx::BuiltIn,
    kernel: &str,
    [a, b, c]: [&AnyBuffer; 3],
    count: u32,
    block: [u32; 3],
) -> Launch {
    let suffix = if a.element() == Some(Element::I32) { "_i32" } else { "_f32" };
    let args = Arg::slice(a, 0).into_iter().chain(Arg::slice(b, 0)).chain([Arg::pointer(c)]);
    ptx::launch(module, [kernel, suffix].concat(), [count, 1, 1], block, args.collect())
}
