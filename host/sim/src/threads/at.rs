//! Which warp is running, and at which instruction.

use warplab_ptx::Location;

use super::grid::Grid;
use super::path::Path;
use super::shape::position;
use crate::h100::SM_COUNT;
use crate::kernel::instruction::{Instruction, Pc, Special};
use crate::lanes::Lanes;
use crate::memory::{Place, RegionId, Regions, address};
use crate::report::{Party, Thread};
use crate::rows::Words;

/// A warp's place in the launch.
#[derive(Clone, Copy, Default)]
pub struct WarpIds {
    pub cluster: u64,
    /// Its cluster's number among those that run at the same time. Later clusters reuse it.
    pub resident: usize,
    /// Its block's position in the grid, and number in the cluster.
    pub block: [u32; 3],
    pub rank: usize,
    /// Its own number in the cluster, and in the block.
    pub warp: usize,
    pub warp_in_block: usize,
}

impl WarpIds {
    /// The agent that a lane is.
    pub fn agent(&self, lane: usize) -> u32 {
        (32 * self.warp + lane) as u32
    }
}

/// For each warp of a cluster, the threads that have not exited.
#[derive(Default)]
pub struct Alive {
    pub warps: Vec<Lanes>,
    pub warps_per_block: usize,
}

impl Alive {
    pub fn in_block(&self, rank: usize) -> &[Lanes] {
        &self.warps[rank * self.warps_per_block..][..self.warps_per_block]
    }

    pub fn any_in_block(&self, rank: usize) -> bool {
        // The last is the likeliest.
        self.in_block(rank).iter().rev().any(|lanes| lanes.any())
    }
}

/// A path of a warp at an instruction. It can change nothing, so every part may have it.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub grid: &'a Grid<'a>,
    pub ids: &'a WarpIds,
    pub path: &'a Path,
    pub instruction: &'a Instruction,
}

impl<'a> At<'a> {
    #[inline(always)]
    pub fn new(grid: &'a Grid<'a>, ids: &'a WarpIds, path: &'a Path) -> Self {
        Self { grid, ids, path, instruction: &grid.program.code[path.pc as usize] }
    }

    #[inline(always)]
    pub fn site(&self) -> Pc {
        self.path.site(self.grid.program)
    }

    pub fn location_of(&self, site: Pc) -> &'a Location {
        &self.grid.program.code[site as usize].location
    }

    pub fn thread(&self, lane: usize) -> Thread {
        let [x, y, z] = &self.grid.thread_positions[self.ids.warp_in_block];
        Thread { block: self.ids.block, thread: [x[lane], y[lane], z[lane]] }
    }

    /// A lane's part in a fault. `what` follows its name.
    pub fn party(&self, lane: usize, site: Pc, what: &str) -> Party {
        let thread = self.thread(lane);
        Party {
            thread,
            location: self.location_of(site).clone(),
            label: format!("{thread} {what}"),
        }
    }

    /// What an address was made from, and the width of the window that it shares with its like.
    #[inline(always)]
    pub fn resolve(&self, address: u64, global: &Regions) -> (Place, u32) {
        match address >> address::WINDOW_BITS {
            address::SHARED_WINDOW => {
                let arrays = &self.grid.kernel.shared;
                let bits = address::shared_window_bits(arrays.len());
                let rank = address::rank_in(address).unwrap_or(self.ids.rank);
                let array =
                    ((address as usize % (1 << address::RANK_SHIFT)) >> bits).wrapping_sub(1);
                if rank >= self.grid.shape.blocks_per_cluster || array >= arrays.len() {
                    return (Place::Nowhere, bits);
                }
                let start = address::of_shared_array(array, arrays.len(), arrays[array].start)
                    | address::start_of(address::SHARED_WINDOW)
                    | address & address::RANK_FIELD;
                (Place::Region(RegionId::Shared(rank * arrays.len() + array), start), bits)
            }
            address::LOCAL_WINDOW => (Place::Local, address::LOCAL_AREA_BITS),
            _ => {
                let place = global.locate(address).map_or(Place::Nowhere, |(index, offset)| {
                    Place::Region(RegionId::Global(index), address.wrapping_sub(offset as u64))
                });
                (place, global.window_bits(address))
            }
        }
    }

    /// The value of a special register, for these lanes. The launch keeps the clock.
    #[inline(always)]
    pub fn special(&self, special: Special, lanes: Lanes) -> Words {
        match special {
            Special::Thread(axis) => self.grid.thread_positions[self.ids.warp_in_block][axis],
            _ => [self.uniform_special(special, lanes); 32],
        }
    }

    /// For any but a thread's position.
    #[inline(always)]
    pub fn uniform_special(&self, special: Special, lanes: Lanes) -> u32 {
        let (shape, &WarpIds { cluster, block, rank, warp_in_block, .. }) =
            (&self.grid.shape, self.ids);
        match special {
            Special::Thread(_) | Special::Clock => 0,
            Special::Workspace(shift) => (self.grid.workspace >> shift) as u32,
            Special::BlockSize(axis) => shape.block[axis],
            Special::Block(axis) => block[axis],
            Special::GridSize(axis) => shape.grid[axis],
            Special::Cluster(axis) => block[axis] / shape.cluster[axis],
            Special::Clusters(axis) => shape.grid_in_clusters()[axis],
            Special::BlockInCluster(axis) => position(rank as u64, shape.cluster)[axis],
            Special::ClusterSize(axis) => shape.cluster[axis],
            Special::Rank => rank as u32,
            Special::Ranks => shape.blocks_per_cluster as u32,
            Special::Warp => warp_in_block as u32,
            Special::Sm => {
                (cluster * shape.blocks_per_cluster as u64 + rank as u64) as u32 % SM_COUNT
            }
            Special::DynamicSharedBytes => self.grid.dynamic_shared_bytes,
            Special::ActiveMask => lanes.0,
        }
    }
}
