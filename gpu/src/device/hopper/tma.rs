//! The tensor memory accelerator: a copy engine that moves a whole tile for one instruction.
//!
//! It swizzles as it goes, loads zeros from outside the matrix and stores nothing there.

use super::mbarrier::Mbarrier;
use crate::device::ampere::shared::SharedAddress;
use cuda_std::gpu_only;

/// A matrix and the size of its tiles, as the host's driver encodes them.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct TensorMap([u64; 16]);

impl TensorMap {
    /// Starts to fetch the map itself, which the first copy would otherwise wait for.
    #[gpu_only]
    #[inline(always)]
    pub fn prefetch(&self) {
        // SAFETY: only a hint.
        unsafe { core::arch::asm!("prefetch.tensormap [{}];", in(reg64) self as *const Self) }
    }

    /// Starts to load the tile whose corner is `[row, col]`. Its bytes count towards `done`.
    ///
    /// # Safety
    /// `to` starts a tile that nobody touches until that barrier's phase has ended.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load(&self, [row, col]: [usize; 2], to: SharedAddress, done: Mbarrier) {
        core::arch::asm!(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes \
             [{}], [{}, {{{}, {}}}], [{}];",
            in(reg32) to.0, in(reg64) self as *const Self,
            in(reg32) col as u32, in(reg32) row as u32, in(reg32) done.0.0,
        );
    }

    /// As [`Self::load`], but one read is delivered to each of the cluster's `blocks` blocks.
    ///
    /// # Safety
    /// As for [`Self::load`], in every one of those blocks.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load_for_all(
        &self,
        [row, col]: [usize; 2],
        to: SharedAddress,
        done: Mbarrier,
        blocks: usize,
    ) {
        core::arch::asm!(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes\
             .multicast::cluster [{}], [{}, {{{}, {}}}], [{}], {};",
            in(reg32) to.0, in(reg64) self as *const Self,
            in(reg32) col as u32, in(reg32) row as u32, in(reg32) done.0.0,
            in(reg16) (1u16 << blocks) - 1,
        );
    }

    /// Starts to store a tile with its corner at `[row, col]`.
    ///
    /// # Safety
    /// Its writers have called [`publish_writes`] and then met this thread at a barrier. It stays
    /// as it is until [`wait_for_stores`] has covered it.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn store(&self, [row, col]: [usize; 2], from: SharedAddress) {
        core::arch::asm!(
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{}, {{{}, {}}}], [{}];",
            "cp.async.bulk.commit_group;",
            in(reg64) self as *const Self,
            in(reg32) col as u32, in(reg32) row as u32, in(reg32) from.0,
        );
    }
}

/// Lets the copy engine see what this thread has written to shared memory. A barrier alone does not.
#[gpu_only]
#[inline(always)]
pub fn publish_writes() {
    // SAFETY: only orders accesses.
    unsafe { core::arch::asm!("fence.proxy.async.shared::cta;") }
}

/// Waits until all of this thread's stores but the latest `PENDING` have read their tiles.
#[gpu_only]
#[inline(always)]
pub fn wait_for_stores<const PENDING: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("cp.async.bulk.wait_group.read {};", const PENDING) }
}
