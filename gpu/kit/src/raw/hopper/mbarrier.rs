//! Barriers in shared memory, at which arriving and waiting are separate.
//!
//! One goes through phases. A phase ends when enough threads have arrived and every byte that was
//! announced has been delivered by TMA.

use crate::gpu_only;
use crate::raw::ampere::SharedAddress;

/// One such barrier, by its address.
#[derive(Clone, Copy)]
pub struct Mbarrier(pub SharedAddress);

macro_rules! tests {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $instruction:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The barrier is initialised.
        #[gpu_only]
        #[inline(always)]
        $visibility unsafe fn $name(self, parity: u32) -> bool {
            let ended: u32;
            core::arch::asm!(
                "{{ .reg .pred ended;",
                concat!("mbarrier.", $instruction, ".parity.shared::cta.b64 ended, [{1}], {2};"),
                "selp.u32 {0}, 1, 0, ended; }}",
                out(reg32) ended, in(reg32) self.0.0, in(reg32) parity,
            );
            ended != 0
        }
    )*};
}

impl Mbarrier {
    /// Each phase is to wait for this many arrivals.
    ///
    /// # Safety
    /// These are 8 aligned bytes that nobody uses until after a barrier.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn init(self, arrivals: u32) {
        core::arch::asm!(
            "mbarrier.init.shared::cta.b64 [{}], {};",
            "fence.mbarrier_init.release.cluster;",
            in(reg32) self.0.0, in(reg32) arrivals,
        );
    }

    /// Makes its memory ordinary again, so that it can be initialised anew.
    ///
    /// # Safety
    /// The barrier is initialised, and nobody uses it any more.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn invalidate(self) {
        core::arch::asm!("mbarrier.inval.shared.b64 [{}];", in(reg32) self.0.0);
    }

    /// # Safety
    /// The barrier is initialised.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn arrive(self) {
        core::arch::asm!("mbarrier.arrive.shared.b64 _, [{}];", in(reg32) self.0.0);
    }

    /// Arrives, and announces that the phase must also wait for `bytes` from TMA.
    ///
    /// # Safety
    /// The barrier is initialised.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn arrive_expecting(self, bytes: usize) {
        core::arch::asm!(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};",
            in(reg32) self.0.0, in(reg32) bytes as u32,
        );
    }

    /// Arrives at the barrier that has this address in the cluster's block number `rank`.
    ///
    /// # Safety
    /// That block has initialised its barrier, and has not exited.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn arrive_in_block(self, rank: usize) {
        core::arch::asm!(
            "mapa.shared::cluster.u32 {there}, {here}, {rank};",
            "mbarrier.arrive.shared::cluster.b64 _, [{there}];",
            there = out(reg32) _, here = in(reg32) self.0.0, rank = in(reg32) rank as u32,
        );
    }

    /// Waits for the end of the phase whose number is even (`parity` 0) or odd (1). A new barrier
    /// acts as if an odd phase had just ended.
    ///
    /// # Safety
    /// The barrier is initialised.
    #[inline(always)]
    pub unsafe fn wait(self, parity: u32) {
        while !self.has_ended(parity) {}
    }

    tests! {
        /// Whether that phase has ended. Unlike [`Self::wait`], this runs on sm_80 too.
        pub test: "test_wait";
        /// The same, but the thread may first sleep for a while.
        has_ended: "try_wait";
    }
}
