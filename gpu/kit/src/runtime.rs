//! What a `no_std` program has to bring besides its panic handler: a heap, and `memcmp`.

use core::alloc::{GlobalAlloc, Layout};

use crate::raw;

/// The driver's, which has 8 MiB unless the host asks for more.
struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: `malloc` gives blocks that are aligned to 16 bytes, or null.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= 16 {
            raw::malloc(layout.size())
        } else {
            core::ptr::null_mut()
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        raw::free(block);
    }
}

/// LLVM compares slices by calling this, and the stock target has nothing to link it from.
#[cfg(stock_rustc)]
#[no_mangle]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    // Volatile, or LLVM would see what this loop does and make it a call of `memcmp`.
    let difference = |n| i32::from(a.add(n).read_volatile()) - i32::from(*b.add(n));
    (0..len).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}
