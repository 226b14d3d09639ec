//! The frame of the Hopper kernels: one thread fills a ring of stages, and eight warps empty it.
//!
//! ```text
//!            waits for `empty`, starts the copies         the copies end `full`
//! producer ----------------------------------------> stage ---------------------> consumers
//!     ^-------------------- every consumer warp of the cluster arrives at `empty` ----'
//! ```
//!
//! Blocks are persistent: there is one for each multiprocessor, and it takes tile after tile. So the
//! producer is already loading the next tile while the consumers finish this one.

use super::schedule;
use crate::device::ampere::shared::SharedAddress;
use crate::device::hopper::{cluster, mbarrier::Mbarrier};
use crate::tilings::hopper::{CLUSTER_BLOCKS, CONSUMER_WARPS};
use crate::tilings::Tiling;
use cuda_std::{shared_array, thread};

const MAX_STAGES: usize = 4;

/// Between them, a producer's thread and two consumers' have the 3 × 168 registers they start with.
pub const PRODUCER_REGISTERS: usize = 40;
pub const CONSUMER_REGISTERS: usize = 232;

/// One thread's place in the ring.
pub struct Ring {
    tiles: SharedAddress,
    barriers: SharedAddress,
    stages: u32,
    stage_bytes: usize,
    index: u32,
    /// Which time round this is, even or odd.
    lap: u32,
}

#[derive(Clone, Copy)]
pub struct Stage {
    pub tiles: SharedAddress,
    pub full: Mbarrier,
    empty: Mbarrier,
}

impl Ring {
    /// # Safety
    /// Every thread of the cluster calls this once, and dynamic shared memory has room for the stages.
    #[inline(always)]
    pub unsafe fn new(stages: usize, stage_bytes: usize) -> Self {
        assert!(stages <= MAX_STAGES);
        let barriers = shared_array![u64; 2 * MAX_STAGES];
        let (tiles, barriers) = (SharedAddress::first_tile(), SharedAddress::of(barriers));
        let ring = Self { tiles, barriers, stages: stages as u32, stage_bytes, index: 0, lap: 0 };
        if thread::thread_idx_x() == 0 {
            for index in 0..stages {
                ring.stage(index).full.init(1);
                ring.stage(index).empty.init((CONSUMER_WARPS * CLUSTER_BLOCKS) as u32);
            }
        }
        cluster::sync();
        ring
    }

    /// The shared memory that follows the stages.
    #[inline(always)]
    pub fn end(&self) -> SharedAddress {
        self.stage(self.stages as usize).tiles
    }

    /// The next stage, once it is empty in every block. The copies into it must fill it exactly.
    ///
    /// # Safety
    /// Only the producer calls this.
    #[inline(always)]
    pub unsafe fn next_to_fill(&mut self) -> Stage {
        let (stage, lap) = self.advance();
        stage.empty.wait(lap ^ 1);
        stage.full.arrive_expecting(self.stage_bytes);
        stage
    }

    /// The next stage, once it is full.
    ///
    /// # Safety
    /// Every consumer calls this for every stage, and releases each.
    #[inline(always)]
    pub unsafe fn next_to_read(&mut self) -> Stage {
        let (stage, lap) = self.advance();
        stage.full.wait(lap);
        stage
    }

    /// Tells every producer that this warp has finished with the stage taken `age` stages before
    /// the latest.
    ///
    /// # Safety
    /// The products that read that stage have been waited for.
    #[inline(always)]
    pub unsafe fn release(&self, age: u32) {
        let lane = thread::thread_idx_x() as usize % 32;
        let index = if self.index > age { self.index } else { self.index + self.stages } - age - 1;
        if lane < CLUSTER_BLOCKS {
            self.stage(index as usize).empty.arrive_in_block(lane);
        }
    }

    #[inline(always)]
    fn stage(&self, index: usize) -> Stage {
        let barrier = |which: usize| Mbarrier(self.barriers.plus(index * 16 + which * 8));
        let tiles = self.tiles.plus(index * self.stage_bytes);
        Stage { tiles, full: barrier(0), empty: barrier(1) }
    }

    #[inline(always)]
    fn advance(&mut self) -> (Stage, u32) {
        let here = (self.stage(self.index as usize), self.lap);
        self.index += 1;
        if self.index == self.stages {
            (self.index, self.lap) = (0, self.lap ^ 1);
        }
        here
    }
}

/// This block's number within its cluster.
#[inline(always)]
pub fn rank() -> usize {
    thread::block_idx_x() as usize % CLUSTER_BLOCKS
}

/// The corners of the tiles of C that this block takes. One may lie below C: the block must still
/// load its share of B for the rest of its cluster.
pub struct Corners {
    tiling: Tiling,
    number: u32,
    down: u32,
    across: u32,
}

impl Corners {
    #[inline(always)]
    pub fn new(tiling: Tiling, rows: u32, cols: u32) -> Self {
        let down = schedule::pieces(rows, tiling.rows * CLUSTER_BLOCKS);
        let number = thread::block_idx_x() / CLUSTER_BLOCKS as u32;
        Self { tiling, number, down, across: schedule::pieces(cols, tiling.cols) }
    }
}

impl Iterator for Corners {
    type Item = [usize; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<[usize; 2]> {
        if self.number >= self.down * self.across {
            return None;
        }
        let [row, col] = schedule::place(self.number, self.down, self.across);
        self.number += thread::grid_dim_x() / CLUSTER_BLOCKS as u32;
        Some([(row * CLUSTER_BLOCKS + rank()) * self.tiling.rows, col * self.tiling.cols])
    }
}
