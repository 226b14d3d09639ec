//! Threads past the edge return before they load their share.
//!
//! A thread outside C has no result to store, but it still has a part of each tile to load for the
//! others. Once it has left, they multiply by whatever shared memory held before. Guard the loads
//! and the store, and let every thread stay.

use core::{mem::MaybeUninit, ptr::addr_of_mut};
use cuda_std::{address_space, kernel, thread};

const K: usize = 4;

#[address_space(shared)]
static mut A_TILE: MaybeUninit<[f32; K * K]> = MaybeUninit::uninit();
#[address_space(shared)]
static mut B_TILE: MaybeUninit<[f32; K * K]> = MaybeUninit::uninit();

#[kernel]
pub unsafe fn early_return(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let a_tile = addr_of_mut!(A_TILE).cast::<f32>();
    let b_tile = addr_of_mut!(B_TILE).cast::<f32>();
    let (x, y) = (thread::thread_idx_x() as usize, thread::thread_idx_y() as usize);
    let j = thread::block_idx_x() as usize * K + x;
    let i = thread::block_idx_y() as usize * K + y;
    if i >= rows || j >= cols {
        return; // The mistake.
    }
    let mut sum = 0.0;
    for step in 0..inner / K {
        *a_tile.add(y * K + x) = *a.add(i * inner + step * K + x);
        *b_tile.add(y * K + x) = *b.add((step * K + y) * cols + j);
        thread::sync_threads();
        for r in 0..K {
            sum += *a_tile.add(y * K + r) * *b_tile.add(r * K + x);
        }
        thread::sync_threads();
    }
    *c.add(i * cols + j) = sum;
}
