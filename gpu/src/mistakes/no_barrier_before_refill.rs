//! No barrier before a shared tile is refilled.
//!
//! The first barrier makes readers wait for writers. A second must make the next pass's writers
//! wait for this pass's readers, or a quick thread overwrites a value that a slow one has yet to
//! read. The numbers often come out right anyway.

use core::{mem::MaybeUninit, ptr::addr_of_mut};
use cuda_std::{address_space, kernel, thread};

const K: usize = 2;

#[address_space(shared)]
static mut COLUMN: MaybeUninit<[f32; K]> = MaybeUninit::uninit();

#[kernel]
pub unsafe fn no_barrier_before_refill(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let column = addr_of_mut!(COLUMN).cast::<f32>();
    let t = thread::thread_idx_x() as usize;
    let top = thread::block_idx_y() as usize * K;
    let j = thread::block_idx_x() as usize * K + t;

    let mut sums = [0.0; K];
    for r in 0..inner {
        *column.add(t) = if top + t < rows { *a.add((top + t) * inner + r) } else { 0.0 };
        let from_b = if j < cols { *b.add(r * cols + j) } else { 0.0 };
        thread::sync_threads();
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum += *column.add(i) * from_b;
        }
        // The mistake: no barrier here.
    }
    for (i, &sum) in sums.iter().enumerate() {
        if top + i < rows && j < cols {
            *c.add((top + i) * cols + j) = sum;
        }
    }
}
