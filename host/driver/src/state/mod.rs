//! All that the driver knows of one process.

pub mod allocations;
pub mod backlog;
pub mod contexts;
pub mod graphs;
pub mod modules;
pub mod operations;
pub mod pending;
pub mod products;
pub mod reporter;
pub mod streams;
pub mod textures;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use warplab_sim::Simulator;

use crate::Options;
use crate::program::{Program, mentions};
use crate::report::{Finding, Launched, Log};
use crate::source::Source;
use crate::status::{Result, Status};

/// Stands for a context, a stream, an event, a module or a function. None is given out twice, so
/// a late use is always caught.
pub type Handle = u64;

/// The call in hand.
#[derive(Default)]
pub struct Call {
    pub thread: u64,
    /// Whether it is libcudart's or cuBLAS's, which find a context by themselves.
    pub is_runtime: bool,
    /// 3 for `cuCtxCreate_v3`.
    pub revision: u8,
    /// Whether the null stream means the thread's own.
    pub has_thread_stream: bool,
    /// What it returns, if that is not a status.
    pub value: Option<u64>,
}

/// What the runtime keeps for each thread.
#[derive(Default)]
pub struct RuntimeThread {
    pub last_error: Option<Status>,
    /// The words between `<<<` and `>>>`, and where they were written.
    pub configurations: Vec<([u64; 6], Arc<reporter::Site>)>,
    /// The same for the launch that is under way.
    pub launch_site: Option<Arc<reporter::Site>>,
}

pub struct Process {
    pub program: Program,
    pub simulator: Simulator,
    pub source: Source,
    pub reporter: reporter::Reporter,
    pub call: Call,
    pub contexts: contexts::Contexts,
    pub streams: streams::Streams,
    pub pending: pending::Pending,
    pub watch: pending::Watch,
    pub backlog: backlog::Backlog,
    pub graphs: graphs::Graphs,
    pub allocations: allocations::Allocations,
    pub modules: modules::Modules,
    pub textures: textures::Textures,
    pub cublas: HashMap<Handle, products::Library>,
    pub runtime: HashMap<u64, RuntimeThread>,
    /// What kernels have printed since the host last waited, and the launch that began it.
    pub printed: Option<(String, Arc<reporter::Site>)>,
    /// By a buffer's address: the undefined bytes that a kernel last copied there, and what to
    /// report if they are read back.
    pub latent: HashMap<u64, (Range<u64>, Finding)>,
    pub last_launch: Option<operations::LastLaunch>,
    /// Kept only for a recording.
    pub launches: Option<Vec<Launched>>,
    /// How many other orders each launch is tried in.
    pub schedules: u64,
    pub is_exiting: bool,
    is_on_cuda_12: Option<bool>,
    handles: Handle,
}

impl Process {
    pub fn new(
        program: Program,
        Options { settings, schedules }: Options,
        log: Arc<Mutex<Log>>,
    ) -> Self {
        Self {
            program,
            source: Source::new(settings.read_source.clone()),
            launches: settings.watch.record.map(|_| Vec::new()),
            simulator: Simulator::new(settings).with_footprints(),
            reporter: reporter::Reporter::new(log),
            call: Default::default(),
            contexts: Default::default(),
            streams: Default::default(),
            pending: Default::default(),
            watch: Default::default(),
            backlog: Default::default(),
            graphs: Default::default(),
            allocations: Default::default(),
            modules: Default::default(),
            textures: Default::default(),
            cublas: Default::default(),
            runtime: Default::default(),
            printed: None,
            last_launch: None,
            latent: HashMap::new(),
            schedules,
            is_exiting: false,
            is_on_cuda_12: None,
            // No address of the program's is here, so its own can serve as handles too.
            handles: 0x0c0d_a000_0000,
        }
    }

    pub fn new_handle(&mut self) -> Handle {
        self.handles += 16;
        self.handles
    }

    /// The calling thread's.
    pub fn context(&self) -> Result<Handle> {
        self.contexts.current(self.call.thread)
    }

    /// The program's own file.
    pub fn executable(&self) -> PathBuf {
        format!("/proc/{}/exe", self.call.thread).into()
    }

    /// What the program's paths are relative to.
    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}/cwd", self.call.thread).into()
    }

    /// CUDA 13 gave some functions of the runtime other arguments, under the same names.
    pub fn is_on_cuda_12(&mut self) -> bool {
        let executable = self.executable();
        *self.is_on_cuda_12.get_or_insert_with(|| mentions(&executable, "libcudart.so.12"))
    }

    pub fn runtime_thread(&mut self) -> &mut RuntimeThread {
        self.runtime.entry(self.call.thread).or_default()
    }
}
