//! `safe_wgmma` for any shape, with warps that only load, and blocks that take tile after tile.
//!
//! ```text
//! global --TMA--> pipeline of stages --wgmma--> accumulators --stmatrix--> epilogue --TMA--> global
//!        producers                     warpgroups, BM × 64 each
//! ```
//!
//! A few producer threads ask TMA, the tensor memory accelerator, for whole tiles, and the tensor
//! cores read them from shared memory by themselves. In `parts/`, `pipeline.rs` has the barriers that
//! pace all this, `tile_scheduler.rs` shares the work out evenly, and `ping_pong.rs` hides the epilogue.

use super::parts::epilogue::{Epilogue, Maps};
use super::parts::ping_pong::PingPong;
use super::parts::pipeline::{Pipeline, Stage};
use super::parts::rasterisation::ceil_div;
use super::parts::roles::{consumer_registers, Role};
use super::parts::split_k::{self, GemmShape};
use super::parts::tile_scheduler::{Tile, TileScheduler};
use crate::tilings::persistent::{box_rows, holds_finished, is_tall, TileSchedule, BK, GRAIN};
use cuda_std::thread;
use kit::raw::hopper::dependent_launch;
use kit::raw::hopper::tma::{CachePolicy, TensorMap};
use kit::raw::hopper::wgmma::{self, Accumulator, Descriptor, Multiply};
use kit::raw::layout::{WARPGROUP_N, WARPGROUP_THREADS};
use kit::raw::{Bf16, Half, F16};

/// `BOX` is the rows of C that leave at a time, and `REGISTERS` what each consumer gets. With `HOLDS`,
/// those are enough to keep a finished tile while the next is accumulated. `read_once` has the L2 cache
/// drop A and B before anything else.
///
/// # Safety
/// The maps describe matrices of these sizes, with the tiles that [`Pipeline`] and [`Epilogue`] need.
/// With split-K, `partial` holds a C for each slice. Shared memory has room for `stages` stages,
/// at least `BM / 64` of them, and for the epilogue's buffers if a block takes several tiles. `schedule`
/// has heights that `BM` allows, and `lead` is as [`PingPong`] needs it.
#[inline(always)]
unsafe fn gemm<
    T: Half,
    const BM: usize,
    const BOX: usize,
    const REGISTERS: usize,
    const HOLDS: bool,
>(
    ([a, b], c): ([&TensorMap; 2], Maps),
    partial: *mut f32,
    shape: GemmShape,
    (stages, schedule): (u32, TileSchedule),
    (read_once, lead): (bool, u32),
) where
    Accumulator<BM>: Multiply,
{
    if thread::thread_idx_x() == 32 {
        a.prefetch();
        b.prefetch();
        c[0].prefetch();
        if is_tall(BM) {
            c[1].prefetch();
        }
    }
    let tiles = TileScheduler::new(if is_tall(BM) { schedule } else { schedule.all_of_height(BM) });
    let pipeline = Pipeline::<BM>::new(stages);
    dependent_launch::wait_for_prior_grid();
    // Only a tall tile needs more registers than a thread starts with.
    match Role::take::<REGISTERS>(is_tall(BM)) {
        Role::Consumer(group) => {
            let (epilogue, steps) =
                (Epilogue::new(pipeline.end(), group, c), ceil_div(shape.length(), BK));
            let ping_pong = PingPong::new(group, steps, is_tall(BM).then_some(lead));
            Consumer::<BM, BOX, HOLDS> { pipeline, epilogue, ping_pong, group, steps }
                .consume::<T>(tiles, partial, shape);
        }
        Role::Producer(number) => {
            pipeline.produce(number, ([[a, b]], 1), (tiles, shape), CachePolicy::new(read_once));
        }
        Role::Idle => {}
    }
}

/// A warpgroup that multiplies. The whole of it calls each method together.
struct Consumer<'a, const BM: usize, const BOX: usize, const HOLDS: bool> {
    pipeline: Pipeline<BM>,
    epilogue: Epilogue<'a, BM, BOX>,
    ping_pong: PingPong,
    group: usize,
    steps: u32,
}

impl<const BM: usize, const BOX: usize, const HOLDS: bool> Consumer<'_, BM, BOX, HOLDS>
where
    Accumulator<BM>: Multiply,
{
    #[inline(always)]
    unsafe fn consume<T: Half>(
        mut self,
        tiles: TileScheduler,
        partial: *mut f32,
        shape: GemmShape,
    ) {
        let mut acc = Accumulator::<BM>::ZERO;
        for tile in tiles {
            if !HOLDS {
                self.epilogue.send_all();
                // Tells the compiler that the old accumulators need no registers meanwhile, and to
                // give the new ones the same registers at every height.
                acc = Accumulator::ZERO;
                acc.wait::<0>();
            }
            // The height is part of the instruction, so each has a loop of its own.
            match if is_tall(BM) { (BM - tile.rows as usize) / GRAIN } else { 0 } {
                0 => self.mainloop::<T>(&mut acc),
                1 => self.mainloop::<T>(acc.lower()),
                2 => self.mainloop::<T>(acc.lower().lower()),
                _ => self.mainloop::<T>(acc.lower().lower().lower()),
            }
            let own = Tile { left: tile.left + (self.group * WARPGROUP_N) as u32, ..tile };
            if split_k::is_split_k() {
                let t = thread::thread_idx_x() as usize % WARPGROUP_THREADS;
                acc.store(own.of(shape.of_c(partial)), t);
            } else {
                self.epilogue.hold(acc.round::<T>(), own);
            }
        }
        if !self.epilogue.is_empty() {
            self.epilogue.send_last(|index| self.pipeline.stage(index).b(self.group));
        }
    }

    /// Accumulates one tile, and meanwhile runs the epilogue of the one before it.
    #[inline(always)]
    unsafe fn mainloop<T: Half>(&mut self, acc: &mut impl Multiply) {
        let (mut step, mut in_use) = (0, self.pipeline.next);
        while step == 0 || HOLDS && !self.epilogue.is_empty() {
            if step == 0 || step < self.steps {
                self.ping_pong.before(step);
                in_use = self.multiply::<T>(acc, (step > 0).then_some(in_use));
            }
            if HOLDS && !self.epilogue.is_empty() {
                self.epilogue.send_box();
            }
            step += 1;
        }
        // The same without the tests, which would take longer than a small tile's products.
        for step in step..self.steps {
            self.ping_pong.before(step);
            in_use = self.multiply::<T>(acc, Some(in_use));
        }
        self.ping_pong.hand_on();
        acc.wait::<0>();
        in_use.release();
    }

    /// Starts one step's products and returns its stage. Releases that of the step `before`, if any.
    #[inline(always)]
    unsafe fn multiply<T: Half>(
        &mut self,
        acc: &mut impl Multiply,
        before: Option<Stage<BM>>,
    ) -> Stage<BM> {
        let stage = self.pipeline.next_full();
        wgmma::begin();
        for part_of_k in 0..BK / wgmma::K {
            let kk = part_of_k * wgmma::K;
            let (a, b) = (Descriptor::of_a(stage.a, kk), Descriptor::of_b(stage.b(self.group), kk));
            acc.multiply_add::<T>(a, b, before.is_some() || kk > 0);
        }
        wgmma::commit();
        if let Some(before) = before {
            wgmma::wait::<1>();
            before.release();
        }
        stage
    }
}

macro_rules! entries {
    ($($bm:tt rows, $threads:tt threads;)*) => {$(
        entries!(@for [$bm, "_bf16"], $threads, Bf16, $bm);
        entries!(@for [$bm, "_f16"], $threads, F16, $bm);
    )*};
    (@for [$($name:tt),*], $threads:tt, $type:ty, $bm:tt) => {
        entry_named!(["wgmma_", $($name),*], [$threads, 1],
            (a: TensorMap, b: TensorMap, c: TensorMap, c_in_grains: TensorMap, partial: *mut f32,
                read_once: u32, lead: u32, stages: u32, schedule: TileSchedule,
                m: u32, k: u32, n: u32, slice_k: u32) {
                const REGISTERS: usize = consumer_registers($threads);
                const HOLDS: bool = holds_finished($bm, $threads / WARPGROUP_THREADS - 1);
                let (shape, pipeline) = (GemmShape { m, k, n, slice_k }, (stages, schedule));
                gemm::<$type, $bm, { box_rows($bm) }, REGISTERS, HOLDS>(
                    ([&a, &b], [&c, &c_in_grains]), partial, shape, pipeline, (read_once != 0, lead),
                );
            }
        );
    };
}

wgmma_variants!(entries);
