//! The pipeline of the Hopper kernels: a few threads fill its stages in turn, and warpgroups empty them.
//!
//! ```text
//!             wait for `empty`, start the copies          the copies end `full`
//! producers ---------------------------------------> stage ---------------------> consumers
//!     ^-------------------- every consumer warp of the cluster arrives at `empty` ----'
//! ```
//!
//! A block's tile is at most `BM` high, and has 64 columns for each consumer warpgroup. The blocks of a
//! cluster take neighbouring tiles, x down and y across. Those that need the same tile of A or B
//! each fetch half of it for both.
//!
//! Blocks are persistent: there is one for each SM, and it takes tile after tile. So the
//! producers are already loading the next tile while the consumers finish this one.

use super::rasterisation::ceil_div;
use super::roles::consumers;
use super::split_k::GemmShape;
use super::tile_scheduler::{place_in_cluster, Tile, TileScheduler};
use crate::tilings::persistent::{stage_bytes, BK};
use cuda_std::{shared_array, thread};
use kit::raw::ampere::{SharedAddress, Swizzled};
use kit::raw::hopper::tma::{CachePolicy, TensorMap};
use kit::raw::hopper::{cluster, mbarrier::Mbarrier};
use kit::raw::layout::{swizzled_bytes, WARPGROUP_N, WARPGROUP_THREADS};

/// One step's tile of A, and then a tile of B for each consumer.
#[derive(Clone, Copy)]
pub struct Stage<const BM: usize> {
    pub a: Swizzled<BM, BK>,
    barriers: SharedAddress,
}

impl<const BM: usize> Stage<BM> {
    #[inline(always)]
    pub fn b(self, group: usize) -> Swizzled<BK, WARPGROUP_N> {
        Swizzled(self.a.0.plus(stage_bytes(BM, group)))
    }

    /// Tells the producers of every block that this warp has finished with the stage.
    ///
    /// # Safety
    /// The products that read it have been waited for.
    #[inline(always)]
    pub unsafe fn release(self) {
        let lane = thread::thread_idx_x() % 32;
        if lane < cluster::blocks() {
            self.empty().arrive_in_block(lane as usize);
        }
    }

    #[inline(always)]
    fn full(self) -> Mbarrier {
        Mbarrier(self.barriers)
    }

    #[inline(always)]
    fn empty(self) -> Mbarrier {
        Mbarrier(self.barriers.plus(8))
    }

    #[inline(always)]
    fn later(self, stages: u32) -> Self {
        let a = Swizzled(self.a.0.plus(stages as usize * stage_bytes(BM, consumers())));
        Self { a, barriers: self.barriers.plus(stages as usize * 16) }
    }
}

/// One thread's place in the pipeline.
pub struct Pipeline<const BM: usize> {
    first: Stage<BM>,
    stages: u32,
    pub next: Stage<BM>,
    /// The parity of the mbarriers' phase, which flips each time round the stages.
    phase: u32,
}

impl<const BM: usize> Pipeline<BM> {
    /// # Safety
    /// Every thread of the cluster calls this once, and dynamic shared memory has room for the stages.
    #[inline(always)]
    pub unsafe fn new(stages: u32) -> Self {
        let first = Stage { a: Swizzled(SharedAddress::first_tile()), barriers: barriers() };
        // A warp sets barriers up one after another, so they are spread over all the warps.
        let t = thread::thread_idx_x();
        if t % 16 == 0 && t / 16 < stages {
            let (stage, groups) = (first.later(t / 16), consumers() as u32);
            stage.full().init(1 + groups);
            stage.empty().init(groups * WARPGROUP_THREADS as u32 / 32 * cluster::blocks());
        }
        cluster::sync_barriers();
        Self { first, stages, next: first, phase: 0 }
    }

    #[inline(always)]
    pub fn stage(&self, index: usize) -> Stage<BM> {
        self.first.later(index as u32)
    }

    /// The shared memory that follows the stages.
    #[inline(always)]
    pub fn end(&self) -> SharedAddress {
        self.first.later(self.stages).a.0
    }

    /// All that producer `number` does. For each step, it fills a stage from each of the first `used`
    /// pairs of maps, one of A and one of B.
    ///
    /// # Safety
    /// Each producer calls this once. The maps' tiles are one block's strips.
    #[inline(always)]
    pub unsafe fn produce<const PAIRS: usize>(
        mut self,
        number: usize,
        (maps, used): ([[&TensorMap; 2]; PAIRS], usize),
        (tiles, shape): (TileScheduler, GemmShape),
        policy: CachePolicy,
    ) {
        let of_b = number > 0;
        let ([x, y], down) = (place_in_cluster(), cluster::blocks_x());
        // A tile of A goes to the blocks beside this one, and a tile of B to those above and below.
        let (bytes, strip, blocks) = match of_b {
            false => (
                swizzled_bytes(tiles.loaded_rows(), BK),
                y as usize * tiles.loaded_rows() / 2,
                (1 | (cluster::blocks_y() - 1) << down) << x,
            ),
            true => (
                swizzled_bytes(BK, WARPGROUP_N),
                x as usize * BK / 2,
                ((1 << down) - 1) << (y * down),
            ),
        };
        let offset = if of_b { stage_bytes(BM, number - 1) } else { 0 } + swizzled_bytes(strip, BK);
        // What lies past the edge of C is never stored, so any values will do for it. And TMA is
        // slower to fill in zeros than to load.
        let inside = |at: usize, side: u32| if (at as u32) < side { at } else { 0 };
        for [top, left] in tiles.map(Tile::origin) {
            let mut origin = match of_b {
                false => [inside(top + strip, shape.m), shape.start()],
                true => [shape.start() + strip, inside(left + (number - 1) * WARPGROUP_N, shape.n)],
            };
            for _ in 0..ceil_div(shape.length(), BK) {
                kit::unrolled!(pair in 0..PAIRS => {
                    if pair < used {
                        let stage = self.next_empty();
                        let map = if of_b { maps[pair][1] } else { maps[pair][0] };
                        stage.full().arrive_expecting(bytes);
                        map.load(origin, stage.a.0.plus(offset), stage.full(), (blocks as u16, policy));
                    }
                });
                origin =
                    if of_b { [origin[0] + BK, origin[1]] } else { [origin[0], origin[1] + BK] };
            }
        }
        // A block must stay while others may still arrive at its barriers.
        for _ in 0..if cluster::blocks() > 1 { self.stages } else { 0 } {
            self.next_empty();
        }
    }

    /// The next stage, once it is full.
    ///
    /// # Safety
    /// Every consumer calls this for every stage, and releases each.
    #[inline(always)]
    pub unsafe fn next_full(&mut self) -> Stage<BM> {
        self.next.full().wait(self.phase);
        self.advance()
    }

    /// The next stage, once it is empty in every block.
    #[inline(always)]
    unsafe fn next_empty(&mut self) -> Stage<BM> {
        self.next.empty().wait(self.phase ^ 1);
        self.advance()
    }

    #[inline(always)]
    fn advance(&mut self) -> Stage<BM> {
        let here = self.next;
        self.next = here.later(1);
        if self.next.a.0 .0 == self.end().0 {
            (self.next, self.phase) = (self.first, self.phase ^ 1);
        }
        here
    }
}

#[inline(always)]
fn barriers() -> SharedAddress {
    let barriers = shared_array![crate::tilings::persistent::Barriers; 1];
    // SAFETY: that is shared memory.
    unsafe { SharedAddress::of(barriers) }
}
