//! How far a pipeline has come, and the mbarriers that pace it under TMA.

use core::cell::Cell;

use crate::raw;
use crate::raw::ampere::{async_copy, SharedAddress};
use crate::raw::hopper::mbarrier::Mbarrier;
use crate::raw::hopper::tma::fence_proxy_async;
use crate::thread::{block_warps, rank};

/// Steps take the stages in turn. Those from `step` on have been asked for, until all stages but one are
/// taken. TMA starts with them all.
#[derive(Clone, Copy)]
pub struct Ring {
    /// Zero until the pipeline is started.
    pub stages: u32,
    pub steps: u32,
    /// The one to lend out next.
    pub step: u32,
    pub barriers: SharedAddress,
    pub is_tma: bool,
}

impl Ring {
    /// The step that takes the stage of the one before this, if it is still to be asked for.
    #[inline(always)]
    pub fn to_fetch(self) -> Option<u32> {
        let is_asked = self.is_tma && self.step == 0;
        Some(self.step + self.stages - 1).filter(|&step| step < self.steps && !is_asked)
    }

    /// The parity of the phase that a step has in its mbarriers, which flips each time round.
    #[inline(always)]
    pub fn phase(self, step: u32) -> u32 {
        step / self.stages % 2
    }

    /// Its phase ends when the step's stage has landed.
    #[inline(always)]
    pub fn full(self, step: u32) -> Mbarrier {
        Mbarrier(self.barriers.plus((step % self.stages * 16) as usize))
    }

    /// Its phase ends when every warp has finished with the step's stage.
    #[inline(always)]
    pub fn empty(self, step: u32) -> Mbarrier {
        Mbarrier(self.full(step).0.plus(8))
    }

    /// # Safety
    /// The whole block calls this, and the mbarriers are not in use.
    #[inline(always)]
    pub unsafe fn set_up_barriers(self) {
        if rank() == 0 {
            for stage in 0..self.stages {
                self.full(stage).init(1);
                self.empty(stage).init(block_warps() as u32);
            }
        }
        // TMA has to see those, and to come after whatever the threads wrote to the stages.
        fence_proxy_async();
        raw::sync_threads();
    }

    /// # Safety
    /// The mbarriers are not in use.
    #[inline(always)]
    pub unsafe fn retire_barriers(self) {
        if self.is_tma && rank() == 0 {
            for stage in 0..self.stages {
                self.full(stage).invalidate();
                self.empty(stage).invalidate();
            }
        }
    }

    /// Waits for the copies that are still on their way.
    #[inline(always)]
    pub fn drain(self) {
        if self.is_tma {
            for step in self.step..self.steps.min(self.step.max(1) + self.stages - 1) {
                // SAFETY: a ring under TMA has its mbarriers.
                while !unsafe { self.full(step).test(self.phase(step)) } {}
            }
        } else if self.stages > 0 {
            async_copy::wait::<0>();
        }
    }
}

/// A block must not end while a copy is on its way, since another block gets its shared memory. A
/// kernel may `forget` its pipeline, so the entry keeps this part, and drops it last.
pub struct Progress(Cell<Ring>);

impl Progress {
    #[inline(always)]
    pub(super) fn get(&self) -> Ring {
        self.0.get()
    }

    #[inline(always)]
    pub(super) fn set(&self, ring: Ring) {
        self.0.set(ring);
    }
}

impl Default for Progress {
    #[inline(always)]
    fn default() -> Self {
        Self(Cell::new(Ring {
            stages: 0,
            steps: 0,
            step: 0,
            barriers: SharedAddress(0),
            is_tma: false,
        }))
    }
}

impl Drop for Progress {
    #[inline(always)]
    fn drop(&mut self) {
        self.get().drain();
    }
}
