//! A barrier in one arm of a branch, while other threads wait at another.
//!
//! `sync_threads` means that every thread of the block comes to this very call. Here 20 threads
//! wait at one and 44 at another. A GPU may hang, or may pair the two and carry on with the
//! threads out of step.

use core::{mem::MaybeUninit, ptr::addr_of_mut};
use cuda_std::{address_space, kernel, thread};

#[address_space(shared)]
static mut STAGED: MaybeUninit<[f32; 20]> = MaybeUninit::uninit();

#[kernel]
pub unsafe fn barrier_in_branch(a: *const f32, b: *const f32, c: *mut f32, n: usize) {
    let staged = addr_of_mut!(STAGED).cast::<f32>();
    let t = thread::thread_idx_x() as usize;
    let mut extra = 0.0;
    if t < 20 {
        *staged.add(t) = *b.add(t);
        thread::sync_threads(); // The mistake: only 20 threads come here.
        extra = *staged.add(19 - t);
    }
    thread::sync_threads();
    if t < n {
        *c.add(t) = *a.add(t) + extra;
    }
}
