//! How a candidate cuts C into tiles, and shares them out among its blocks.

use super::candidates::{Candidate, Family, Gemm};
use crate::sizes::RASTER_HEIGHT;
use crate::tilings::persistent::{self, GRAIN, Region, TileSchedule};

/// The height of the bands where all blocks run at once.
const LOW_RASTER_HEIGHT: usize = 4;

impl Candidate {
    /// Down and across, in whole clusters. The right of C may have one more row of clusters.
    pub fn tiles(&self) -> [usize; 2] {
        let ([down, across], [x, y]) = (self.fewest_cluster_tiles(), self.cluster);
        [(down + self.extra_cluster_tiles / across) * x, across * y]
    }

    pub fn tile_count(&self) -> usize {
        let [down, across] = self.fewest_cluster_tiles();
        (down * across + self.extra_cluster_tiles) * self.cluster[0] * self.cluster[1]
    }

    /// Down and across. A cluster tile is the tiles of one cluster together.
    fn fewest_cluster_tiles(&self) -> [usize; 2] {
        let (Gemm { m, n, .. }, tile) = (self.gemm, self.variant.tiling);
        [m.div_ceil(tile.m * self.cluster[0]), n.div_ceil(tile.n * self.cluster[1])]
    }

    /// How many blocks of one slice can run at once.
    fn room(&self) -> usize {
        self.sm_count() * self.variant.blocks_per_sm / self.slices()
    }

    /// The blocks of one slice. Where they all run at once, each finds its tile without dividing.
    pub fn grid(&self) -> [usize; 2] {
        let (tiles, room) = (self.tile_count(), self.room());
        let has_bands = self.rasters_along_n() || self.has_low_raster;
        if (tiles <= room && !has_bands) || self.family == Family::Thin {
            return self.tiles();
        }
        if !self.is_persistent() {
            return [tiles, 1];
        }
        // The fewest clusters that need no extra wave: they finish together, and draw less power.
        let blocks = self.cluster[0] * self.cluster[1];
        let cluster_tiles = tiles / blocks;
        let clusters = cluster_tiles.div_ceil(cluster_tiles.div_ceil(room / blocks));
        [clusters * self.cluster[0], self.cluster[1]]
    }

    /// How many tiles each block takes, at most.
    pub fn waves(&self) -> usize {
        let [x, y] = self.grid();
        self.tile_count().div_ceil(x * y)
    }

    /// Whether persistent blocks go through C a row of tiles at a time, and not down the columns of
    /// a band. Neighbours that read the same tile at the same time share one trip to memory, so the
    /// larger input is the one for them to share.
    pub fn rasters_along_n(&self) -> bool {
        let (Gemm { m, k, n, .. }, [down, across]) = (self.gemm, self.fewest_cluster_tiles());
        // Blocks that all run at once would have to divide to find their tiles, which must pay.
        let pays = self.tile_count() * self.slices() > self.sm_count()
            || m.saturating_sub(n) * k > 2_000_000;
        self.is_persistent()
            && !self.has_low_raster
            && m > n
            && down > 1
            && (2..=32).contains(&across)
            && pays
    }

    /// The same with tiles numbered in low bands. The hardware merges the reads of a few blocks with
    /// neighbouring numbers, and those of a small square of tiles have more in common than a column's.
    /// But bands drift apart, and then each fetches B from memory for itself.
    pub fn with_low_raster(self) -> Option<Self> {
        let [down, across] = self.tiles();
        let is_of_use =
            self.cluster == [1, 1] && self.waves() == 1 && down > LOW_RASTER_HEIGHT && across > 1;
        let b_is_modest = self.gemm.n <= 2 * self.gemm.m;
        (self.family == Family::Wgmma && is_of_use && b_is_modest)
            .then_some(Self { has_low_raster: true, ..self })
    }

    /// Of a band, in cluster tiles.
    pub fn raster_height(&self) -> usize {
        match (self.has_low_raster, self.rasters_along_n()) {
            (true, _) => LOW_RASTER_HEIGHT,
            (_, true) => 1,
            _ => RASTER_HEIGHT,
        }
    }

    /// The least height that its tiles can have.
    fn lowest(&self) -> usize {
        let bm = self.variant.tiling.m;
        if self.family == Family::Wgmma && persistent::is_tall(bm) { bm - 3 * GRAIN } else { bm }
    }

    /// The same in more and lower tiles, so that SMs which would idle get some.
    pub fn spread(self) -> Option<Self> {
        if self.lowest() == self.variant.tiling.m {
            return None;
        }
        let ([down, across], [x, y]) = (self.fewest_cluster_tiles(), self.cluster);
        let of_use = self.gemm.m.div_ceil(self.lowest() * x) * across;
        let cluster_tiles = of_use.min(self.waves() * (self.room() / (x * y)));
        let extra = cluster_tiles.saturating_sub(down * across);
        // Two regions even out only over several waves, and each reads all of A.
        let in_one_region = self.waves() == 1 || self.rasters_along_n();
        let extra_cluster_tiles = if in_one_region { extra - extra % across } else { extra };
        (extra_cluster_tiles > 0).then_some(Self { extra_cluster_tiles, ..self })
    }

    /// What the tiles of the busiest block have, on average. It takes the most of the left region's.
    pub fn mean_rows(&self) -> f64 {
        let (TileSchedule { left, right, .. }, x) = (self.tile_schedule(), self.cluster[0]);
        let (waves, clusters) = (self.waves(), self.grid()[0] / x);
        let in_left = (left.down as usize * left.across as usize).div_ceil(clusters).min(waves);
        let grains = |Region { down, height, taller, .. }| {
            f64::from(height) / GRAIN as f64 + f64::from(taller) / (f64::from(down) * x as f64)
        };
        let all = in_left as f64 * grains(left) + (waves - in_left) as f64 * grains(right);
        all.ceil() * GRAIN as f64 / waves as f64
    }

    /// How many rows below A are loaded for a column of tiles, on average.
    pub fn rows_past_the_edge(&self) -> f64 {
        let (TileSchedule { left, right, .. }, [x, y]) = (self.tile_schedule(), self.cluster);
        let (m, loaded) = (self.gemm.m, self.loaded_rows());
        let of_region = |Region { down, across, height, taller }| {
            let (last, height) = (down as usize * x - 1, height as usize);
            let top = last * height + last.min(taller as usize) * GRAIN;
            // A strip that lies wholly outside is loaded from elsewhere.
            let inside = m.saturating_sub(if top < m { top } else { top - height }).min(loaded);
            (inside.next_multiple_of(loaded / y) - inside) as f64 * f64::from(across)
        };
        (of_region(left) + of_region(right)) / f64::from(left.across + right.across)
    }

    /// The rows of A that are loaded for a tile. Blocks side by side each load half, in whole grains.
    pub fn loaded_rows(&self) -> usize {
        let even = self.gemm.m.div_ceil(self.tiles()[0]);
        even.max(self.lowest()).next_multiple_of(GRAIN * self.cluster[1])
    }

    /// What persistent blocks are told of all this.
    pub fn tile_schedule(&self) -> TileSchedule {
        let ([down, across], [x, y]) = (self.tiles(), self.cluster);
        let region = |down: usize, across: usize| {
            let grains = self.gemm.m.div_ceil(GRAIN).max(down * self.lowest() / GRAIN);
            let [down, across, height, taller] =
                [down / x, across, grains / down * GRAIN, grains % down].map(|it| it as u32);
            Region { down, across, height, taller }
        };
        let in_right = self.extra_cluster_tiles % (across / y);
        TileSchedule {
            left: region(down, across / self.grid()[1] - in_right),
            right: region(down + x, in_right),
            raster_height: self.raster_height() as u32,
            loaded: self.loaded_rows() as u32,
        }
    }
}
