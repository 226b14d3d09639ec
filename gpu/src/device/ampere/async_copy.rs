//! Copies from global to shared memory that go on while the thread computes (`cp.async`).

use super::shared::SharedAddress;
use cuda_std::gpu_only;

/// Starts to copy `BYTES` bytes, 4 or 16. Unless `inside`, reads nothing and writes zeros.
///
/// # Safety
/// Both addresses are aligned to `BYTES`, and nothing touches `to` until the copy has been waited for.
#[gpu_only]
#[inline(always)]
pub unsafe fn start<const BYTES: usize>(to: SharedAddress, from: *const u8, inside: bool) {
    let read = if inside { BYTES as u32 } else { 0 };
    // Only whole 16-byte pieces may bypass the L1 cache.
    if BYTES == 16 {
        core::arch::asm!(
            "cp.async.cg.shared.global [{}], [{}], 16, {};",
            in(reg32) to.0, in(reg64) from, in(reg32) read,
        );
    } else {
        core::arch::asm!(
            "cp.async.ca.shared.global [{}], [{}], 4, {};",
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
