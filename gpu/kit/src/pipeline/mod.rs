//! Copies that run ahead of the arithmetic, through a ring of stages in shared memory.
//!
//! ```text
//!            step 0      step 1      step 2      step 3
//! stage 0    read 0      copy 3      .........   read 3
//! stage 1    copy 1      read 1      copy 4      .........
//! stage 2    copy 2      .........   read 2      copy 5
//! ```
//!
//! Two things can go wrong with a copy in the background: its stage is read before it has landed, or it
//! is started while the stage is still being read. [`Stages::next`] rules out both. It gives a stage only
//! after waiting for it, and only as a loan that ends at the next call, which is when it is refilled.

mod cp_async;
mod ring;
mod stage;
mod tma;

pub use cp_async::CpAsync;
pub use ring::Progress;
pub use stage::{Engine, Source, Sources, Stage};
pub use tma::{Tma, TmaCorner, TmaTensor};

pub use crate::loan::Loan;
use crate::panic::fail;
use crate::place::Place;
use crate::raw::ampere::async_copy;
use crate::raw::hopper::{elect, tma::fence_proxy_async};
use crate::raw::{self, EVERY_LANE};
use crate::shared::{require_same_array, Invariant};
use crate::thread::{block_warps, lane_id, warp_id};
use crate::warp;
use ring::Ring;

/// Steps are counted in 32 bits.
const MAX_STEPS: usize = i32::MAX as usize;

/// Shared memory for `N` stages. `S` is a [`Tile`](crate::Tile) or a [`SwizzledTile`](crate::SwizzledTile),
/// or a tuple of up to four. It needs sm_80.
///
/// ```
/// # use kit::prelude::*;
/// #[kernel(block = 32)]
/// pub fn column_sums(
///     #[shape(rows, sums.len())] a: Matrix<f32>,
///     mut sums: Output<f32>,
///     rows: usize,
///     mut pipeline: Pipeline<Tile<f32, 16, 32>, 3>,
/// ) {
///     let (left, mut sum) = (block_idx().x * 32, 0.0);
///     let mut stages = pipeline.start(rows.div_ceil(16), |step| a.tile_at((step * 16, left)));
///     while let Some(tile) = stages.next() {
///         sum += (0..16).map(|i| tile[(i, thread_idx().x)]).sum::<f32>();
///     }
///     sums.fill(|_| sum);
/// }
/// ```
///
/// Where the tiles come from chooses the hardware. The threads copy those of a `Matrix` or a `Tensor`,
/// with `cp.async`, and TMA copies those of a [`TmaTensor`]. What lies past an edge arrives as zeros.
///
/// Each method is a barrier: the whole block calls it, with the same sources. Under TMA, warps may call
/// [`Stages::next`] from different places, so long as all call it equally often and in the same order.
pub struct Pipeline<'a, S, const N: usize> {
    first: Place,
    /// Among the kernel's arrays.
    number: u32,
    progress: &'a Progress,
    brand: Invariant<'a, S>,
}

/// What a [`Pipeline`] takes of shared memory.
#[repr(C)]
pub struct Memory<Stage, const N: usize> {
    stages: [Stage; N],
    /// For TMA, each stage has two mbarriers: see [`Ring::full`] and [`Ring::empty`].
    barriers: [[u64; 2]; N],
}

impl<'a, S: Stage, const N: usize> Pipeline<'a, S, N> {
    const STAGE_BYTES: usize = core::mem::size_of::<S::Memory>();
    const HAS_STAGES: () = assert!(N > 0, "a pipeline needs at least one stage");

    /// # Safety
    /// As for [`Tile::new`](crate::Tile::new), and no other pipeline has this `progress`.
    #[inline(always)]
    pub(crate) unsafe fn new(memory: *mut u8, number: u32, progress: &'a Progress) -> Self {
        let () = Self::HAS_STAGES;
        Self { first: Place::of(memory), number, progress, brand: Default::default() }
    }

    /// Starts the copies for the first of `steps` steps. `source` says what fills the stage of each, and
    /// is asked in order. A pipeline can be started again, at any point.
    #[inline(always)]
    #[track_caller]
    pub fn start<From: Source<S>>(
        &mut self,
        steps: usize,
        mut source: impl FnMut(usize) -> From,
    ) -> Stages<'_, 'a, S, impl Sources<S>, N> {
        if steps > MAX_STEPS {
            fail("a pipeline takes at most # steps, and was given #", [MAX_STEPS, steps, 0, 0]);
        }
        let (before, is_tma) = (self.progress.get(), From::Engine::IS_TMA);
        let barriers = self.first.address.plus(N * Self::STAGE_BYTES);
        let ring = Ring { stages: N as u32, steps: steps as u32, step: 0, barriers, is_tma };
        // SAFETY: the whole block is here. After the barrier nothing is on its way, and no thread has
        // a stage on loan, so all may be filled. Before the first start that is so anyway.
        unsafe {
            if !is_tma || before.stages > 0 {
                before.drain();
                raw::sync_threads();
            }
            require_same_array(self.number);
            before.retire_barriers();
            if is_tma {
                ring.set_up_barriers();
            }
            for step in 0..if is_tma { N } else { N - 1 } {
                if step < steps {
                    self.fill(ring, step as u32, source(step));
                }
                if !is_tma {
                    async_copy::commit();
                }
            }
        }
        self.progress.set(ring);
        Stages { pipeline: self, source }
    }

    /// Copies one source and waits for it, as for the tile that a block keeps throughout.
    #[inline(always)]
    #[track_caller]
    pub fn load(&mut self, source: impl Source<S>) -> S::Landed<'_> {
        self.start(1, |_| source).next();
        // SAFETY: it has just landed, and `self` stays borrowed.
        unsafe { S::landed(self.first) }
    }

    #[inline(always)]
    fn place(&self, step: u32) -> Place {
        self.first.plus((step % N as u32 * Self::STAGE_BYTES as u32) as usize)
    }

    /// # Safety
    /// The whole block calls this. Under TMA the producer knows that no thread uses the step's stage, and
    /// otherwise all do.
    #[inline(always)]
    unsafe fn fill<From: Source<S>>(&self, ring: Ring, step: u32, source: From) {
        if !From::Engine::IS_TMA {
            return source.fetch(self.place(step), ring.full(step));
        }
        if is_producer() {
            if elect() {
                ring.full(step).arrive_expecting(Self::STAGE_BYTES);
                source.fetch(self.place(step), ring.full(step));
            }
            raw::sync_warp(EVERY_LANE);
        }
    }

    /// A step with `cp.async`. Each thread waits for its own copies, and the barrier for everybody's.
    /// That also shows that all have finished with the step before, whose stage is so free.
    #[inline(always)]
    #[track_caller]
    unsafe fn step_by_threads(&self, ring: Ring, source: &mut impl Sources<S>) {
        if N > 1 {
            self.wait_for_threads();
        } else {
            raw::sync_threads();
            require_same_array(self.number);
        }
        if let Some(step) = ring.to_fetch() {
            self.fill(ring, step, source.of(step as usize));
        }
        async_copy::commit();
        if N == 1 {
            self.wait_for_threads();
        }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn wait_for_threads(&self) {
        async_copy::wait_for_stage::<N>();
        if S::IS_SWIZZLED {
            fence_proxy_async();
        }
        raw::sync_threads();
        require_same_array(self.number);
    }

    /// A step with TMA. Only the producer waits for the other warps, so they need not keep in step.
    #[inline(always)]
    unsafe fn step_by_tma(&self, ring: Ring, source: &mut impl Sources<S>) {
        if let Some(step) = ring.to_fetch() {
            let finished = ring.step - 1;
            raw::sync_warp(EVERY_LANE);
            if lane_id() == 0 {
                ring.empty(finished).arrive();
            }
            if is_producer() {
                ring.empty(finished).wait(ring.phase(finished));
            }
            self.fill(ring, step, source.of(step as usize));
        }
        ring.full(ring.step).wait(ring.phase(ring.step));
    }
}

/// The last warp gives TMA its orders. It waits for the others, and so falls a little behind them,
/// which has warpgroups take turns at the tensor cores.
#[inline(always)]
fn is_producer() -> bool {
    // By a shuffle, from which ptxas knows that the lanes agree.
    warp::shuffle(warp_id() as u32, 0) == block_warps() as u32 - 1
}

/// A [`Pipeline`] that has been started.
pub struct Stages<'p, 'a, S, F, const N: usize> {
    pipeline: &'p mut Pipeline<'a, S, N>,
    source: F,
}

impl<S: Stage, F: Sources<S>, const N: usize> Stages<'_, '_, S, F, N> {
    /// Takes the last stage back and starts to refill it. Then waits for the next, and lends that out.
    /// So this is no `Iterator`, whose items can be kept:
    ///
    /// ```compile_fail,E0499
    /// # use kit::prelude::*;
    /// fn both(a: Matrix<f32>, mut pipeline: Pipeline<Tile<f32, 8, 8>, 2>) -> f32 {
    ///     let mut stages = pipeline.start(2, |step| a.tile_at((step * 8, 0)));
    ///     let first = stages.next().unwrap();
    ///     let second = stages.next().unwrap();
    ///     first[(0, 0)] + second[(0, 0)]
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> Option<S::Landed<'_>> {
        let Self { pipeline, source } = self;
        // The compiler may not see that this is what it holds.
        let ring = Ring { stages: N as u32, ..pipeline.progress.get() };
        if ring.step >= ring.steps {
            return None;
        }
        // SAFETY: the whole block is here, and `&mut self` shows that this thread's last loan has ended.
        // Afterwards the step's stage has landed, and it is not refilled before another call.
        unsafe {
            if <F::Source as Source<S>>::Engine::IS_TMA {
                pipeline.step_by_tma(ring, source);
            } else {
                pipeline.step_by_threads(ring, source);
            }
            pipeline.progress.set(Ring { step: ring.step + 1, ..ring });
            Some(S::landed(pipeline.place(ring.step)))
        }
    }
}
