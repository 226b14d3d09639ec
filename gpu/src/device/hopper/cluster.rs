//! Clusters: blocks that run at the same time and can reach each other's shared memory.

use cuda_std::gpu_only;

/// A barrier for every thread of the cluster.
#[gpu_only]
#[inline(always)]
pub fn sync() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("barrier.cluster.arrive;", "barrier.cluster.wait;") }
}
