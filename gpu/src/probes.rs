//! One kernel for each thing that the published rust-cuda compiles wrongly and a patch in
//! `xtask/toolchain/patches/` puts right. `tests/toolchain.rs` holds them to the right answers.

use cuda_std::{kernel, shared::dynamic_shared_mem, shared_array, thread};

/// Jump threading would copy this barrier into both arms of the condition that it stands between.
///
/// # Safety
/// One block of at most 64 threads, `limit` of which have an element in `out`.
#[kernel]
pub unsafe fn barrier_between_equal_tests(out: *mut u32, limit: u32) {
    let slots = shared_array![u32; 64];
    let t = thread::thread_idx_x();
    let inside = t < limit;
    if inside {
        *slots.add(t as usize) = t;
    }
    thread::sync_threads();
    if inside {
        *out.add(t as usize) = *slots.add((limit - 1 - t) as usize);
    }
}

/// Call-site splitting would copy this barrier into both arms of the branch before it.
///
/// # Safety
/// One block, with an element of `values` for each thread.
#[kernel]
pub unsafe fn barrier_after_a_branch(values: *mut u32) {
    let first = shared_array![u32; 1];
    let t = thread::thread_idx_x() as usize;
    if t == 0 {
        *first = *values;
    }
    thread::sync_threads();
    *values.add(t) = *first;
}

/// Dynamic shared memory would be declared with a size, and so overlap the static array.
///
/// # Safety
/// One block of at most 32 threads, each with 4 bytes of dynamic shared memory and an element of `out`.
#[kernel]
pub unsafe fn dynamic_beside_static(out: *mut u32) {
    let (fixed, dynamic) = (shared_array![u32; 32], dynamic_shared_mem::<u32>());
    let t = thread::thread_idx_x() as usize;
    *fixed.add(t) = t as u32;
    *dynamic.add(t) = 100 * t as u32;
    thread::sync_threads();
    let mirror = thread::block_dim_x() as usize - 1 - t;
    *out.add(t) = *fixed.add(mirror) + *dynamic.add(mirror);
}

/// Signed saturation would give the wrong end of the range.
///
/// # Safety
/// One thread, and `out` holds 2 elements.
#[kernel]
pub unsafe fn saturating(out: *mut i32, a: i32, b: i32) {
    *out = a.saturating_add(b);
    *out.add(1) = a.saturating_sub(b);
}

/// Overflow would be looked for in 16 bits. Writes 1 for each operation on the low bytes that overflows.
///
/// # Safety
/// One thread, and `out` holds 6 elements.
#[kernel]
pub unsafe fn byte_overflow(out: *mut [u32; 6], a: i32, b: i32) {
    let (signed, unsigned) = ((a as i8, b as i8), (a as u8, b as u8));
    *out = [
        signed.0.checked_add(signed.1).is_none().into(),
        signed.0.checked_sub(signed.1).is_none().into(),
        signed.0.checked_mul(signed.1).is_none().into(),
        unsigned.0.checked_add(unsigned.1).is_none().into(),
        unsigned.0.checked_sub(unsigned.1).is_none().into(),
        unsigned.0.checked_mul(unsigned.1).is_none().into(),
    ];
}
