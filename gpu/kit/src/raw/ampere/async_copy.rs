//! Copies from global to shared memory that go on while the thread computes (`cp.async`).

use super::SharedAddress;
use crate::gpu_only;

/// Starts to fill `BYTES` bytes, 4 or 16: the first `read` of them by a copy, and the rest with zeros.
///
/// # Safety
/// Both addresses are aligned to `BYTES`, and nothing touches `to` until the copy has been waited for.
#[gpu_only]
#[inline(always)]
pub unsafe fn start<const BYTES: usize>(to: SharedAddress, from: *const u8, read: u32) {
    // Only whole 16-byte pieces may bypass the L1 cache. Smaller ones come a few at a time from many
    // rows, which memory serves badly, so the L2 cache is told to take the rest of each line too.
    if BYTES == 16 {
        core::arch::asm!(
            "cp.async.cg.shared.global [{}], [{}], 16, {};",
            in(reg32) to.0, in(reg64) from, in(reg32) read,
        );
    } else {
        core::arch::asm!(
            "cp.async.ca.shared.global.L2::128B [{}], [{}], 4, {};",
            in(reg32) to.0, in(reg64) from, in(reg32) read,
        );
    }
}

/// Makes one group of the copies that this thread has started since the last group.
#[gpu_only]
#[inline(always)]
pub fn commit() {
    // SAFETY: touches no memory.
    unsafe { core::arch::asm!("cp.async.commit_group;") }
}

/// Waits for all of this thread's groups but the latest `PENDING`. Other threads see the data only
/// after a barrier.
#[gpu_only]
#[inline(always)]
pub fn wait<const PENDING: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("cp.async.wait_group {};", const PENDING) }
}

/// As [`wait`], for the oldest stage of a pipeline that has a group under way for all but one.
#[gpu_only]
#[inline(always)]
pub(crate) fn wait_for_stage<const STAGES: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("cp.async.wait_group {};", const STAGES.saturating_sub(2)) }
}
