//! One past the end of a shared array, into its neighbour.
//!
//! A block's shared arrays lie side by side in one allocation. So on a GPU the last thread reads
//! the start of the other array, a plausible number, and nothing objects.

use core::{mem::MaybeUninit, ptr::addr_of_mut};
use cuda_std::{address_space, kernel, thread};

#[address_space(shared)]
static mut FIRST: MaybeUninit<[f32; 32]> = MaybeUninit::uninit();
#[address_space(shared)]
static mut SECOND: MaybeUninit<[f32; 32]> = MaybeUninit::uninit();

#[kernel]
pub unsafe fn shared_overrun(a: *const f32, b: *const f32, c: *mut f32, _n: usize) {
    let first = addr_of_mut!(FIRST).cast::<f32>();
    let second = addr_of_mut!(SECOND).cast::<f32>();
    let t = thread::thread_idx_x() as usize;
    *first.add(t) = *a.add(t);
    *second.add(t) = *b.add(t);
    thread::sync_threads();
    // The mistake: thread 31 has no neighbour to its right.
    *c.add(t) = *first.add(t + 1) + *second.add(31 - t);
}
