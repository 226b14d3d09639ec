//! What a run cost, in the units that a GPU's profiler uses.

use warplab_ptx::Location;

use super::estimate::{Occupancy, Waste};

/// What the simulator counted, in all and for each source line.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Counters {
    pub total: Counts,
    /// In order of file and line.
    pub lines: Vec<(Location, Counts)>,
    /// Each kernel and block size once.
    pub kernels: Vec<Occupancy>,
    /// By the model behind an [`Estimate`](crate::Estimate).
    pub waste: Option<Waste>,
}

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counts {
            /// Every count, under its field's name.
            pub fn named(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name)),*]
            }
        }

        impl std::ops::AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }
    };
}

counts! {
    /// Instructions, counted once for each warp that ran them.
    warp_instructions,
    /// Of the 32 lanes of each of those, the ones that were absent or on another path.
    idle_lanes,
    /// 32-byte sectors that each warp's loads touched.
    global_load_sectors,
    /// The sectors that the same bytes would fill if they lay side by side.
    fewest_global_load_sectors,
    global_store_sectors,
    fewest_global_store_sectors,
    /// Passes through the 32 banks of shared memory.
    shared_load_wavefronts,
    shared_store_wavefronts,
    /// The wavefronts that were needed only because lanes wanted different words of one bank.
    bank_conflicts,
    /// Floating-point, for each thread, and those of the tensor cores.
    multiply_adds,
    /// For each warp that arrived at one.
    barriers,
    /// For each thread.
    atomics,
    /// The same by memory.
    global_atomics,
    shared_atomics,
    /// Those that have to wait for another lane of their warp, which has the same address.
    atomic_conflicts,
    /// Warp instructions that use a thread's stack, where arrays go that cannot stay in registers.
    local_loads,
    local_stores,
}
