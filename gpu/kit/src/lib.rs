//! GPU kernels as ordinary safe functions. The kit compiles under rust-cuda and under the stock rustc.
//!
//! ```
//! use kit::prelude::*;
//!
//! /// Reverses each run of 256 values.
//! #[kernel(block = 256)]
//! pub fn reverse(a: &[f32], #[shape(a.len())] mut b: Output<f32>, mut staged: Shared<f32, 256>) {
//!     let (t, i) = (thread_idx().x, global_idx().x);
//!     staged.set(t, a[i]);
//!     let staged = sync(staged);
//!     b[i] = staged[255 - t];
//! }
//! ```
//!
//! # Parameters
//!
//! | type | is | the host passes |
//! | --- | --- | --- |
//! | a number, a `bool`, or a [`Pod`](bytemuck::Pod) struct | the same for every thread | its bytes |
//! | `&[T]` | an input | a pointer and a length |
//! | `#[shape(rows, cols)]` [`Matrix<T>`] | an input, row-major | a pointer and a length |
//! | `#[shape(m, n)]` [`TmaTensor<T, 2>`] | an input of 2 to 4 axes that only TMA reads | a tensor map |
//! | [`Output<T>`] | a vector of which each thread owns a part | a pointer and a length |
//! | `#[shape(rows, cols)]` [`MatrixOutput<T>`] | the same for a matrix | a pointer |
//! | `#[shape(b, m, n)]` [`Tensor<T, 3>`] | an input of up to four axes, with any `#[strides]` | a pointer and a length |
//! | `#[shape(b, m, n)]` [`TensorOutput<T, 3>`] | such an output, which can give runs to threads and pieces to warps | a pointer and a length |
//! | [`Scatter<T>`] | a vector to which any thread may store, once for each element | a pointer and a length |
//! | `&[`[`Atomic<T>`]`]` | a vector that any thread may update | a pointer and a length |
//! | [`Shared<T, N>`], [`Tile<T, R, C>`], [`SwizzledTile<T, R, C>`], [`Pipeline<Stage, N>`], [`Reducer<T>`] | shared memory, one copy for each block | nothing; past 48 KiB in all, that much dynamic shared memory |
//! | `*const T`, `*mut T` | for `unsafe` code | a pointer |
//!
//! With `#[shape(len)]`, a slice, an `Output` or a `Scatter` is passed as a bare pointer, as in CUDA C. The
//! sides in any attribute may use constants, `block_dim`, and other parameters: a buffer gives its `len()`
//! and `shape()`, and a matrix its `rows()` and `cols()` too.
//!
//! [`DeviceCopy`] makes a struct `Pod`:
//!
//! ```
//! #[derive(Clone, Copy, kit::DeviceCopy)]
//! #[repr(C)]
//! pub struct Particle {
//!     pub position: [f32; 3],
//!     pub mass: f32,
//! }
//! ```
//!
//! # Launchers
//!
//! In a crate whose build script calls `warplab_build::kernels`, each kernel's name is a launcher on the
//! host: `reverse(&device, &a, &mut b)?`. It takes a stream, and then the kernel's parameters in order.
//!
//! | for | it takes |
//! | --- | --- |
//! | a number, a `bool` or a struct | the same |
//! | an integer that is a whole side of a `#[shape]`, as `n` or `n as usize` | nothing: the buffer says |
//! | an input, or `*const T` | `&` a buffer, with the axes of a matrix or a tensor. With `#[strides]`, any that is long enough |
//! | an output, atomics, or `*mut T` | `&mut` a buffer, likewise |
//! | shared memory | nothing |
//!
//! It tells these by their names, so an alias of shared memory needs `#[shared]` in front of the
//! parameter, and the other types have to be written out.
//!
//! # What safety assumes
//!
//! A kernel with no `unsafe` makes no access out of bounds and has no data race, provided that:
//!
//! | assumption | who checks it |
//! | --- | --- |
//! | Each pointer from the host leads to as many aligned elements as its length or shape says. For none, it may be null. | The simulator: `out-of-bounds`, `misaligned`. The kernel itself holds the length of a `Matrix` or a tensor to its shape. |
//! | A tensor map describes such elements, in the boxes that [`TmaTensor`] names. | The simulator: `out-of-bounds`, or a `deadlock` over the bytes that it waits for. |
//! | No output overlaps another parameter. | The simulator, where it comes to a `race`. |
//! | Every thread of a block reaches each [`sync`], unless it has returned, and each use of a [`Reducer`] or a [`Pipeline`], in the same order. Only `next` under TMA may be reached by way of different calls. | The simulator: `barrier`. The compiler cannot, and on a GPU the result is undefined. |
//! | Every lane of a warp reaches each function of [`warp`] and each use of a [`RegisterTile`], and every warp of a warpgroup each `wgmma`, with the same shared tiles. | The simulator: `barrier` or `uninitialised`. |
//! | No element of a [`Scatter`] is stored twice. | The simulator: `race`. On a GPU the element gets bytes of either value, and nothing else is harmed. |
//!
//! A launcher sees to the first three.
//!
//! The kit assumes nothing of the launch shape. Who owns an element follows from the shape that the launch
//! really has, and a write to another thread's panics. A kernel with `block = ...` panics in any other
//! block, and a grid that is too small leaves elements `unwritten`. Nor does it assume that threads bring
//! the same arrays to a [`sync`]: where the types cannot tell, that is checked. So is that an output's
//! strides keep its elements apart, and that the launch brings the shared memory that large arrays need.
//!
//! Shared memory and outputs start with whatever was there. Reading that is not unsafe, since any bits
//! are a valid `Pod`, but the simulator reports it as `uninitialised`.

#![no_std]
#![cfg_attr(
    target_os = "cuda",
    feature(allow_internal_unstable, asm_experimental_arch, core_intrinsics)
)]
#![cfg_attr(all(target_os = "cuda", stock_rustc), feature(stdarch_nvptx), allow(internal_features))]
#![cfg_attr(
    all(target_os = "cuda", not(stock_rustc)),
    feature(asm_const, ffi_const, panic_info_message, register_attr, repr_simd, stdsimd),
    register_attr(nvvm_internal)
)]
#![warn(missing_docs)]

extern crate self as kit;

pub mod atomic;
mod block;
mod corner;
mod cures;
#[doc(hidden)]
pub mod entry;
mod half;
mod layout;
mod loan;
pub mod math;
mod matrix;
mod output;
mod panic;
mod partition;
pub mod pipeline;
mod place;
#[doc(hidden)]
pub mod print;
mod raster;
pub mod raw;
mod register_tile;
#[cfg(all(target_os = "cuda", feature = "runtime"))]
mod runtime;
mod scatter;
mod shared;
mod swizzled;
mod tensor;
mod tensor_output;
pub mod thread;
mod unrolled;
mod vector;
pub mod warp;

pub use atomic::Atomic;
pub use block::Reducer;
pub use bytemuck;
pub use corner::Corner;
pub use half::{Bf16x2, F16x2};
pub use layout::Coordinates;
pub use matrix::{Line, Matrix, Window};
pub use output::{MatrixOutput, Output};
pub use pipeline::{Pipeline, TmaTensor};
pub use raw::{prefetch, Bf16, Half, Number, Vec4, F16};
pub use register_tile::{
    Factor, Factors, LeftFactor, PerRow, RegisterTile, SharedFactor, Transposed, WgmmaFactors,
};
pub use scatter::Scatter;
pub use shared::{sync, sync_and_swap, AtBarrier, Element, Reading, Shared, Swap, Tile, Writing};
pub use swizzled::{Part, SwizzledTile};
pub use tensor::Tensor;
pub use tensor_output::TensorOutput;
pub use vector::LoadVector;
pub use warplab_kit_macros::{gpu_only, kernel, DeviceCopy};

/// What most kernels use.
pub mod prelude {
    pub use crate::math::Float;
    pub use crate::thread::{
        block_dim, block_idx, global_idx, grid_dim, lane_id, thread_idx, warp_id,
    };
    pub use crate::{atomic, kernel, print, println, sync, sync_and_swap, unrolled, warp};
    pub use crate::{
        Atomic, Bf16, Bf16x2, DeviceCopy, F16x2, Half, LoadVector, Matrix, MatrixOutput, Number,
        Output, PerRow, Pipeline, Reading, Reducer, RegisterTile, Scatter, Shared, SwizzledTile,
        Tensor, TensorOutput, Tile, TmaTensor, Writing, F16,
    };
}
