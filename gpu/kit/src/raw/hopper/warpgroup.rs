//! What four neighbouring warps do together.

use crate::gpu_only;
#[cfg(target_os = "cuda")]
use crate::raw::layout::WARPGROUP_THREADS;

/// A barrier for the block's warpgroup number `group` alone.
///
/// # Safety
/// The whole of that warpgroup calls this together, and nobody else.
#[gpu_only]
#[inline(always)]
pub unsafe fn sync(group: usize) {
    // Barrier 0 is that of `sync_threads`.
    core::arch::asm!("bar.sync {}, {};", in(reg32) group as u32 + 1, const WARPGROUP_THREADS);
}

/// Holds warpgroup `group` back until another calls [`arrive_at_named_barrier`] for it.
///
/// # Safety
/// The whole of that warpgroup calls this together, in a block of at most 7.
#[gpu_only]
#[inline(always)]
pub unsafe fn wait_at_named_barrier(group: usize) {
    core::arch::asm!("bar.sync {}, {};", in(reg32) group as u32 + 8, const 2 * WARPGROUP_THREADS);
}

/// Ends the [`wait_at_named_barrier`] of `group`, now or when it comes, and does not wait for that.
///
/// # Safety
/// The whole of one other warpgroup calls this together, once for each time it is held back.
#[gpu_only]
#[inline(always)]
pub unsafe fn arrive_at_named_barrier(group: usize) {
    core::arch::asm!("bar.arrive {}, {};", in(reg32) group as u32 + 8, const 2 * WARPGROUP_THREADS);
}

/// Gives all but `KEPT` of each thread's registers back to the block.
///
/// # Safety
/// The whole warpgroup calls this together. The kernel has a limit on its registers.
#[gpu_only]
#[inline(always)]
pub unsafe fn give_up_registers<const KEPT: usize>() {
    core::arch::asm!("setmaxnreg.dec.sync.aligned.u32 {};", const KEPT);
}

/// Waits until each thread can have `TOTAL` registers, and takes them.
///
/// # Safety
/// As for [`give_up_registers`], and other warpgroups give up enough.
#[gpu_only]
#[inline(always)]
pub unsafe fn take_registers<const TOTAL: usize>() {
    core::arch::asm!("setmaxnreg.inc.sync.aligned.u32 {};", const TOTAL);
}
