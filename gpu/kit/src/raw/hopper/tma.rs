//! TMA, the tensor memory accelerator: it moves a whole tile for one instruction.
//!
//! It swizzles as it goes, loads zeros from outside the matrix and stores nothing there.

use super::mbarrier::Mbarrier;
use crate::gpu_only;
use crate::raw::ampere::SharedAddress;

/// A matrix and the size of its tiles, as the host's driver encodes them.
///
/// It has to stay in the memory that it came in. Only rust-cuda leaves a parameter there, so under the
/// stock rustc pass a pointer to one, or take a [`TmaTensor`](crate::TmaTensor).
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct TensorMap([u64; 16]);

/// How long the L2 cache keeps what a copy touches.
#[derive(Clone, Copy)]
pub struct CachePolicy(pub u64);

impl CachePolicy {
    /// What is used only once is the first to go, so that it does not push anything else out.
    #[gpu_only]
    #[inline(always)]
    pub fn new(used_once: bool) -> Self {
        let (first, normal);
        // SAFETY: touches no memory.
        unsafe {
            core::arch::asm!(
                "createpolicy.fractional.L2::evict_first.b64 {};",
                "createpolicy.fractional.L2::evict_normal.b64 {};",
                out(reg64) first, out(reg64) normal, options(pure, nomem),
            );
        }
        Self(if used_once { first } else { normal })
    }
}

impl TensorMap {
    /// The address of the kernel's parameter with this number in the PTX. Only the build knows its name,
    /// and puts that in.
    #[doc(hidden)]
    #[gpu_only]
    #[inline(always)]
    pub fn in_parameter<const NUMBER: usize>() -> *const Self {
        let address;
        // SAFETY: only takes an address.
        unsafe {
            core::arch::asm!(
                "mov.u64 {0}, __tensor_map_in_parameter_{1};",
                "cvta.param.u64 {0}, {0};",
                out(reg64) address, const NUMBER, options(nomem),
            );
        }
        address
    }

    /// Starts to fetch the map itself, which the first copy would otherwise wait for.
    #[gpu_only]
    #[inline(always)]
    pub fn prefetch(&self) {
        // SAFETY: only a hint.
        unsafe { core::arch::asm!("prefetch.tensormap [{}];", in(reg64) self as *const Self) }
    }

    /// Starts to load the tile whose corner is `[row, col]`. Its bytes count towards `done`.
    ///
    /// `blocks` has a bit for each rank in the cluster that is to get it, this block's among them.
    /// One read serves them all.
    ///
    /// # Safety
    /// In each of those blocks, `to` starts a tile that nobody touches until that barrier's phase
    /// has ended.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load(
        &self,
        [row, col]: [usize; 2],
        to: SharedAddress,
        done: Mbarrier,
        (blocks, policy): (u16, CachePolicy),
    ) {
        macro_rules! load {
            ($form:literal, $last:literal, $($mask:tt)*) => {
                core::arch::asm!(
                    concat!(
                        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes",
                        $form, ".L2::cache_hint [{}], [{}, {{{}, {}}}], [{}], ", $last, ";"
                    ),
                    in(reg32) to.0, in(reg64) self as *const Self,
                    in(reg32) col as u32, in(reg32) row as u32, in(reg32) done.0.0,
                    $($mask)* in(reg64) policy.0,
                )
            };
        }
        if blocks & (blocks - 1) == 0 {
            load!("", "{}",);
        } else {
            load!(".multicast::cluster", "{}, {}", in(reg16) blocks,);
        }
    }

    /// As [`Self::load`], for this block alone, from a map that has `R` axes: 2, 3 or 4.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load_box<const R: usize>(&self, at: [u32; R], to: SharedAddress, done: Mbarrier) {
        // PTX has the innermost axis first.
        macro_rules! load {
            ($coordinates:literal, $($inward:literal)*) => {
                core::arch::asm!(
                    concat!(
                        "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes ",
                        "[{}], [{}, {{", $coordinates, "}}], [{}];"
                    ),
                    const R, in(reg32) to.0, in(reg64) self as *const Self,
                    $(in(reg32) at[R - 1 - $inward],)* in(reg32) done.0.0,
                )
            };
        }
        match R {
            2 => load!("{}, {}", 0 1),
            3 => load!("{}, {}, {}", 0 1 2),
            _ => load!("{}, {}, {}, {}", 0 1 2 3),
        }
    }

    /// Starts to store a tile with its corner at `[row, col]`.
    ///
    /// # Safety
    /// Its writers have called [`fence_proxy_async`] and then met this thread at a barrier. It stays
    /// as it is until [`wait_for_stores`] has covered its group.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn store(&self, [row, col]: [usize; 2], from: SharedAddress) {
        core::arch::asm!(
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [{}, {{{}, {}}}], [{}];",
            in(reg64) self as *const Self,
            in(reg32) col as u32, in(reg32) row as u32, in(reg32) from.0,
        );
    }
}

/// Lets TMA and the tensor cores see what this thread has written to shared memory.
/// A barrier alone does not. The build drops it if no kernel uses either, so older GPUs can run the rest.
#[gpu_only]
#[inline(always)]
pub fn fence_proxy_async() {
    // SAFETY: only orders accesses.
    unsafe { core::arch::asm!("fence.proxy.async.shared::cta;") }
}

/// Makes one group of the stores that this thread has started since its last group.
#[gpu_only]
#[inline(always)]
pub fn commit_stores() {
    // SAFETY: only counts.
    unsafe { core::arch::asm!("cp.async.bulk.commit_group;") }
}

/// Waits until all of this thread's groups of stores but the latest `PENDING` have read their tiles.
#[gpu_only]
#[inline(always)]
pub fn wait_for_stores<const PENDING: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("cp.async.bulk.wait_group.read {};", const PENDING) }
}
