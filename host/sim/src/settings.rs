//! How a simulator runs, and what it watches.

use std::sync::{Arc, LazyLock};

use crate::kernel::ReadSource;
use crate::views::Watch;

/// Told, many times a second, how many of a launch's blocks have finished and how many it has.
pub type ShowProgress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// See [`Settings::budget`].
pub const DEFAULT_BUDGET: u64 = 100_000_000;

#[derive(Clone)]
pub struct Settings {
    /// How many warp instructions may run without a block finishing, before that is a timeout.
    pub budget: u64,
    /// Shuffles the order in which blocks start and warps run. Without one, they go in order.
    pub seed: Option<u64>,
    /// The most threads that a launch runs on. It changes no result and no report.
    pub cores: usize,
    /// Warns of a buffer whose type is not the one that the kernel takes it for, and of a kernel
    /// with too many registers. Both take time that a known kernel is spared.
    pub checks_types: bool,
    pub watch: Watch,
    /// Runs only about this many warp instructions of each launch, for the estimate. Memory is then
    /// left with wrong values, and only the faults that end a launch are reported.
    pub sample: Option<u64>,
    /// For the names of arrays that `shared_array!` made, which only the source knows.
    pub read_source: Option<ReadSource>,
    pub show_progress: Option<ShowProgress>,
}

impl Default for Settings {
    fn default() -> Self {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let (seed, checks_types, watch, read_source, show_progress) = Default::default();
        Self {
            budget: DEFAULT_BUDGET,
            seed,
            cores: *CORES,
            checks_types,
            watch,
            sample: None,
            read_source,
            show_progress,
        }
    }
}
