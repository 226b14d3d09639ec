//! A kernel in plain `cuda_std`, which only rust-cuda compiles. In a checkout of warplab:
//!
//! ```text
//! cargo xtask build-ptx --crate THIS_FOLDER --out starter.ptx
//! cargo run -p host -- verify tiled --ptx starter.ptx
//! ```
//!
//! Then break it: take out a barrier or a guard, and run those two commands again.

#![cfg_attr(target_os = "cuda", no_std, feature(register_attr), register_attr(nvvm_internal))]
#![allow(improper_ctypes_definitions)]

use cuda_std::{kernel, shared_array, thread};

/// To stand in for `tiled`, a kernel keeps these parameters. A block has K threads, at most 64, and
/// builds the K × K tile of C at its x (across) and y (down).
///
/// # Safety
/// `c` holds `rows * cols` elements.
#[kernel]
pub unsafe fn tiled(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize) {
    let column = shared_array![f32; 64];
    let tile = shared_array![f32; 64 * 64];
    let k = thread::block_dim_x() as usize;
    let t = thread::thread_idx_x() as usize;
    let top = thread::block_idx_y() as usize * k;
    let j = thread::block_idx_x() as usize * k + t;

    for i in 0..k {
        *tile.add(i * k + t) = 0.0;
    }
    for r in 0..inner {
        *column.add(t) = if top + t < rows { a[(top + t) * inner + r] } else { 0.0 };
        let from_b = if j < cols { b[r * cols + j] } else { 0.0 };
        thread::sync_threads();
        for i in 0..k {
            *tile.add(i * k + t) += *column.add(i) * from_b; // `GpuFloat::mul_add` would fuse these.
        }
        thread::sync_threads();
    }
    for i in 0..k {
        if top + i < rows && j < cols {
            *c.add((top + i) * cols + j) = *tile.add(i * k + t);
        }
    }
}
