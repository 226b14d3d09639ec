//! How a launch lies on the GPU: its occupancy, and its waves of blocks.

use warplab_ptx::{ValidLaunch, ptxas};
use warplab_sim::profiling::{Grid, likely_registers};

use crate::h100::{self, SM_COUNT};
use crate::report::Occupancy;
use crate::units::{Load, Unit};

#[derive(Default)]
pub struct Launched {
    pub blocks: f64,
    pub blocks_per_cluster: f64,
    pub warps_per_block: f64,
    /// The share of those warps' lanes that have a thread.
    pub lanes_filled: f64,
    /// Whether it uses asynchronous copies or `wgmma`.
    pub has_engines: bool,
    /// On one SM.
    pub fit: f64,
    /// Of an SM's L1: all, and one block's part.
    pub l1_bytes: f64,
    pub l1_room: f64,
    /// Of all a block's threads.
    pub stack_bytes: f64,
    pub occupancy: Option<Occupancy>,
}

impl Launched {
    pub fn new(grid: &Grid, launch: &ValidLaunch) -> Self {
        let occupancy = occupancy(grid, launch);
        let (blocks, fit) = (grid.shape.blocks() as f64, f64::from(occupancy.blocks.max(1)));
        let together = fit.min((blocks / f64::from(SM_COUNT)).ceil());
        let shared = fit * f64::from(occupancy.shared_bytes + h100::RESERVED_SHARED_BYTES);
        let l1_bytes = (h100::L1_BYTES - shared).max(h100::L1_BYTES / 12.0);
        Self {
            blocks,
            blocks_per_cluster: grid.shape.blocks_per_cluster as f64,
            warps_per_block: grid.shape.warps_per_block as f64,
            lanes_filled: grid.shape.threads_per_block as f64
                / (32 * grid.shape.warps_per_block) as f64,
            has_engines: grid.kernel.has_engines,
            fit,
            l1_bytes,
            l1_room: l1_bytes / together,
            stack_bytes: f64::from(occupancy.local_bytes) * grid.shape.threads_per_block as f64,
            occupancy: Some(occupancy),
        }
    }

    /// The blocks that the busiest SM gets.
    pub fn most(&self) -> f64 {
        (self.blocks / f64::from(SM_COUNT)).ceil()
    }

    /// The share of blocks that are not the first on their SM.
    pub fn share_after_first(&self) -> f64 {
        1.0 - self.most().recip()
    }

    /// How many of a block's warps do as any one does. With engines they have different jobs.
    pub fn warps_in_step(&self) -> f64 {
        if self.has_engines { 1.0 } else { self.warps_per_block }
    }

    pub fn clusters_at_once(&self) -> f64 {
        self.blocks.min(self.fit * f64::from(SM_COUNT)) / self.blocks_per_cluster
    }

    pub fn warps_at_once(&self) -> f64 {
        self.clusters_at_once() * self.blocks_per_cluster * self.warps_in_step()
    }

    /// What starting the blocks adds to their instructions' load.
    pub fn overhead(&self) -> Load {
        let mut load = Load::default();
        load[Unit::Starts] = self.blocks * h100::BLOCK_START;
        load[Unit::Latency] =
            self.blocks * (h100::BLOCK_TURNOVER + self.warps_per_block * h100::WARP_TURNOVER);
        load
    }
}

fn occupancy(grid: &Grid, launch: &ValidLaunch) -> Occupancy {
    let (entry, warps) = (launch.entry(), grid.shape.warps_per_block);
    let counted = ptxas::registers(launch.module(), entry);
    // ptxas makes room for that many blocks, unless so many threads could never fit.
    let wanted = entry.blocks_at_once.map(|blocks| blocks as usize * warps);
    let sharers =
        wanted.filter(|all| (1..=h100::MAX_RESIDENT_WARPS).contains(all)).unwrap_or(warps);
    let most = h100::registers_per_thread(sharers).min(entry.max_registers.unwrap_or(u32::MAX));
    let registers = counted.unwrap_or_else(|| likely_registers(grid.program).min(most)).max(1);
    let shared_bytes = grid.all_shared_bytes;
    let (blocks, limited_by) = h100::blocks_that_fit(warps, shared_bytes, registers);
    Occupancy {
        kernel: entry.name.clone(),
        threads_per_block: grid.shape.threads_per_block as u32,
        registers,
        registers_are_counted: counted.is_some(),
        local_bytes: grid.program.routines[grid.program.entry].areas[0] as u32,
        shared_bytes: shared_bytes as u32,
        blocks: blocks as u32,
        warps: (blocks * warps) as u32,
        limited_by,
        blocks_in_grid: grid.shape.blocks(),
    }
}
