//! A launch's geometry, and the numbering of everything in it that can touch memory.

use warplab_ptx::ValidLaunch;
use warplab_ptx::launch::{self, Configuration};

use crate::kernel::instruction::Engine;
use crate::report::Thread;

/// How many of a block's mbarriers the race check tells apart.
const MBARRIERS: u32 = 256;

/// Each lane is an agent, and so is each engine's work for it.
const AGENTS_PER_LANE: u32 = 1 + Engine::ALL.len() as u32;

/// A thread, or hardware that works for one. To the race check they are all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Thread,
    Engine(Engine),
    /// The tile loads that complete on one mbarrier.
    TileLoad,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks.
    pub cluster: [u32; 3],
    pub threads_per_block: usize,
    pub warps_per_block: usize,
    pub blocks_per_cluster: usize,
    pub clusters: u64,
    /// How many bits number the agents of one cluster.
    pub agent_bits: u32,
}

/// The position of the n-th item in a box, x fastest.
pub fn position(n: u64, sides: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(sides[0]), u64::from(sides[1]));
    [(n % x) as u32, (n / x % y) as u32, (n / x / y) as u32]
}

impl Shape {
    pub fn new(launch: &ValidLaunch, has_engines: bool) -> Self {
        let Configuration { grid, block, .. } = launch.configuration();
        let cluster = launch.cluster();
        let [threads, blocks] = [block, cluster].map(|sides| launch::volume(sides) as u64);
        let warps = threads.div_ceil(32);
        let with_engines = u64::from(AGENTS_PER_LANE) * 32 * warps + u64::from(MBARRIERS);
        let agents = blocks * if has_engines { with_engines } else { 32 * warps };
        Self {
            grid,
            block,
            cluster,
            threads_per_block: threads as usize,
            warps_per_block: warps as usize,
            blocks_per_cluster: blocks as usize,
            clusters: launch::volume(grid) as u64 / blocks,
            agent_bits: agents.next_power_of_two().ilog2(),
        }
    }

    pub fn blocks(&self) -> u64 {
        self.clusters * self.blocks_per_cluster as u64
    }

    pub fn grid_in_clusters(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis] / self.cluster[axis])
    }

    /// The number of a block's cluster, if the grid has such a block.
    pub fn cluster_of(&self, block: [u32; 3]) -> Option<u64> {
        let [x, y, z] = [0, 1, 2].map(|axis| u64::from(block[axis] / self.cluster[axis]));
        let [across, down, _] = self.grid_in_clusters().map(u64::from);
        (0..3).all(|axis| block[axis] < self.grid[axis]).then(|| x + across * (y + down * z))
    }

    pub fn block_at(&self, cluster: u64, rank: usize) -> [u32; 3] {
        let outer = position(cluster, self.grid_in_clusters());
        let inner = position(rank as u64, self.cluster);
        std::array::from_fn(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    /// A cluster's agents are its lanes, then each engine's share of each lane, then the mbarriers.
    pub fn lanes_per_cluster(&self) -> u32 {
        (32 * self.warps_per_block * self.blocks_per_cluster) as u32
    }

    pub fn engine_of(&self, thread: u32, engine: Engine) -> u32 {
        thread + (engine as u32 + 1) * self.lanes_per_cluster()
    }

    pub fn tile_loads_of(&self, rank: usize, mbarrier: usize) -> u32 {
        AGENTS_PER_LANE * self.lanes_per_cluster()
            + rank as u32 * MBARRIERS
            + mbarrier as u32 % MBARRIERS
    }

    /// What an agent is, and the thread that it works for. A tile load's is its block's first.
    pub fn identify(&self, cluster: u64, agent: u32) -> (Agent, Thread) {
        let (lanes, per_block) = (self.lanes_per_cluster(), 32 * self.warps_per_block as u32);
        let (kind, lane) = match agent / lanes {
            0 => (Agent::Thread, agent),
            n @ ..AGENTS_PER_LANE => (Agent::Engine(Engine::ALL[n as usize - 1]), agent % lanes),
            _ => (Agent::TileLoad, (agent - AGENTS_PER_LANE * lanes) / MBARRIERS * per_block),
        };
        let block = self.block_at(cluster, (lane / per_block) as usize);
        (kind, Thread { block, thread: position((lane % per_block).into(), self.block) })
    }
}
