//! Which tiles of C a persistent block takes.
//!
//! Tiles of one size seldom come out even, which is called wave quantisation: 4096 × 4096 has 512 of
//! 256 × 128, which give four waves to 128 SMs and nothing to the other 4 of an H100. So the host may
//! ask for more tiles, and lower ones. The right of C then has one more row of them than the left.
//!
//! ```text
//! +---+---+---+
//! | 0 | 2 | 4 |
//! |   |   +---+      Each of 4 blocks takes a tall tile, and then
//! +---+---+ 5 |      3 of them take a low one: 5/6 of the time that
//! | 1 | 3 +---+      two waves of tall tiles would take.
//! |   |   | 6 |
//! +---+---+---+
//! ```

use super::rasterisation;
use super::roles::consumers;
use crate::tilings::persistent::{TileSchedule, GRAIN};
use cuda_std::thread;
use kit::raw::hopper::cluster;
use kit::raw::layout::WARPGROUP_N;
use kit::raw::View;

/// It may lie outside C: the block must still load its strips for the rest of its cluster.
#[derive(Clone, Copy)]
pub struct Tile {
    pub top: u32,
    pub left: u32,
    pub rows: u32,
}

impl Tile {
    #[inline(always)]
    pub fn origin(self) -> [usize; 2] {
        [self.top as usize, self.left as usize]
    }

    /// Its part of `c`, which ends where the tile below it starts.
    #[inline(always)]
    pub fn of(self, c: View<f32>) -> View<f32> {
        let mut part = c.from(self.top as usize, self.left as usize);
        part.rows = part.rows.min(self.rows as i32);
        part
    }
}

/// This block's tiles. The clusters along the grid's x take the cluster tiles in turn.
pub struct TileScheduler {
    number: u32,
    schedule: TileSchedule,
}

impl TileScheduler {
    #[inline(always)]
    pub fn new(schedule: TileSchedule) -> Self {
        Self { number: thread::block_idx_x() >> (cluster::blocks_x() - 1), schedule }
    }

    #[inline(always)]
    pub fn loaded_rows(&self) -> usize {
        self.schedule.loaded as usize
    }
}

impl Iterator for TileScheduler {
    type Item = Tile;

    #[inline(always)]
    fn next(&mut self) -> Option<Tile> {
        let TileSchedule { left, right, raster_height, .. } = self.schedule;
        if self.number >= left.down * left.across + right.down * right.across {
            return None;
        }
        let (region, number, first_col) = match self.number.checked_sub(left.down * left.across) {
            None => (left, self.number, 0),
            Some(number) => (right, number, left.across),
        };
        self.number += thread::grid_dim_x() >> (cluster::blocks_x() - 1);

        let [row, col] = rasterisation::place(number, region.down, region.across, raster_height);
        let row = row as u32 * cluster::blocks_x() + place_in_cluster()[0];
        let col = (first_col + col as u32) * thread::grid_dim_y() + thread::block_idx_y();
        Some(Tile {
            top: row * region.height + row.min(region.taller) * GRAIN as u32,
            left: col * (consumers() * WARPGROUP_N) as u32,
            rows: region.height + u32::from(row < region.taller) * GRAIN as u32,
        })
    }
}

/// A cluster has one or two blocks on each side.
#[inline(always)]
pub fn place_in_cluster() -> [u32; 2] {
    [
        thread::block_idx_x() & (cluster::blocks_x() - 1),
        thread::block_idx_y() & (cluster::blocks_y() - 1),
    ]
}
