//! How a simulator runs, and what it watches.

use std::sync::{Arc, LazyLock};

use crate::kernel::ReadSource;
use crate::memory::Loan;
use crate::report::Pace;
use crate::views::Watch;

/// Told, many times a second, how many of a launch's blocks have finished and how many it has.
pub type ShowProgress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Says why not, unless the host has this many more bytes to give.
pub type CheckMemory = fn(usize) -> Result<(), String>;

#[derive(Clone)]
pub struct Settings {
    /// How many warp instructions may run without a block finishing, before that is a timeout.
    /// Without it, only a loop that is shown to be endless is one.
    pub budget: Option<u64>,
    pub pace: Option<Arc<Pace>>,
    /// Shuffles the order in which blocks, warps and lanes run. Without one, they go in order.
    pub seed: Option<u64>,
    /// The most threads that a launch runs on. It changes no result and no report.
    pub cores: usize,
    /// Also looks for a buffer whose type is not the one that the kernel takes it for, for too many
    /// registers, and for the making of a NaN. Those take time that a known kernel is spared.
    pub is_thorough: bool,
    pub watch: Watch,
    /// Runs only about this many warp instructions of each launch, for the profiler, which
    /// it needs. Memory is then left with wrong values, which may be the cause of any fault.
    /// Races are not looked for.
    pub sample: Option<u64>,
    /// Runs only the clusters of these blocks, with every check.
    pub only_blocks: Option<Vec<[u32; 3]>>,
    /// For the names of arrays that `shared_array!` made, which only the source knows.
    pub read_source: Option<ReadSource>,
    pub show_progress: Option<ShowProgress>,
    /// Asked before the checks take much more of the host's memory.
    pub check_memory: Option<CheckMemory>,
    /// A buffer that is allocated from the very bytes of one of these shares them until it is written.
    pub lent: Vec<Loan>,
}

impl Default for Settings {
    fn default() -> Self {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let (seed, is_thorough, watch, read_source, show_progress) = Default::default();
        Self {
            budget: None,
            pace: None,
            only_blocks: None,
            seed,
            cores: *CORES,
            is_thorough,
            watch,
            sample: None,
            read_source,
            show_progress,
            check_memory: None,
            lent: Vec::new(),
        }
    }
}
