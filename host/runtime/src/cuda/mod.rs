//! The GPU backend, on `cust` and the driver under it.
//!
//! `driver` is the raw layer. The files beside it wrap one job each in a safe interface.
#![allow(unsafe_code)]

mod driver;
mod fusing;
mod kernels;
mod opening;
mod pool;
mod queues;
mod staging;
mod tensor_map;

use std::mem::MaybeUninit;
use std::sync::Mutex;

use warplab_ptx::ValidLaunch;
use warplab_sim::Findings;

use crate::backend::{
    Allocated, Backend, Command, Description, DeviceInfo, Fusing, Handle, Measured, Queue, Start,
    Variable, lock,
};
use crate::error::Result;
use crate::tiles::Tiles;
use driver::Checked;
pub use driver::is_simulated as driver_is_simulated;
use kernels::Kernels;
use opening::Context;
pub use opening::driver_version;
use pool::Pool;
use staging::Staging;

/// Whether this build can use a GPU at all.
pub const HAS_GPU_BACKEND: bool = true;

/// While a GPU fills this much memory, the host has time to queue a launch between two events. The
/// time between them is then the kernel's own.
const HEAD_START_BYTES: usize = 32 << 20;

struct Gpu {
    kernels: Mutex<Kernels>,
    pool: Mutex<Pool>,
    staging: Mutex<Staging>,
    /// Those that it made.
    queues: Mutex<Vec<Queue>>,
    /// Last, since it must outlive the rest.
    context: Context,
}

/// The first GPU with a stream of its own, or else the current context's with a `foreign` stream.
pub fn open(
    foreign: Option<Queue>,
    fusing: Fusing,
) -> Result<(Box<dyn Backend>, DeviceInfo, Queue)> {
    let (context, info) = if foreign.is_some() { Context::current()? } else { Context::first()? };
    let (kernels, pool) = (Kernels::new(&info, fusing).into(), Pool::new(&info).into());
    let gpu = Gpu { kernels, pool, staging: Mutex::default(), queues: Mutex::default(), context };
    let queue = foreign.map_or_else(|| gpu.new_queue(), Ok)?;
    Ok((Box::new(gpu), info, queue))
}

/// The context must be current, and the command's memory and kernel alive.
fn enqueue(queue: Queue, command: &Command) -> Result<()> {
    let stream = queues::raw(queue);
    match *command {
        Command::Launch(ref launch) => kernels::launch(launch, stream),
        Command::Fill { bytes: 0, .. } | Command::Copy { bytes: 0, .. } => Ok(()),
        Command::Fill { address, bytes, value } => {
            // SAFETY: the range lies in an allocation, which is not freed while work is on its way.
            unsafe { driver::cuMemsetD8Async(address, value, bytes, stream) }
                .or_report("fill a buffer")
        }
        Command::Copy { from, to, bytes } => {
            // SAFETY: the same goes for both ranges.
            unsafe { driver::cuMemcpyDtoDAsync_v2(to, from, bytes, stream) }
                .or_report("copy device memory")
        }
    }
}

impl Backend for Gpu {
    fn allocate(&self, description: Description, _: Start) -> Result<Allocated> {
        self.context.enter()?;
        Ok(Allocated { address: lock(&self.pool).take(description.bytes())?, is_started: false })
    }

    fn free(&self, address: u64, bytes: usize) {
        // After a fault every call fails, and the memory goes with the context.
        self.context.enter().and_then(|()| lock(&self.pool).give_back(address, bytes)).ok();
    }

    fn write(&self, queue: Queue, address: u64, bytes: &[u8]) -> Result<()> {
        self.context.enter()?;
        lock(&self.staging).write(queue, address, bytes)
    }

    fn read(&self, queue: Queue, address: u64, bytes: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.context.enter()?;
        lock(&self.staging).read(queue, address, bytes)?;
        queues::synchronize(queue)
    }

    fn set_variable(&self, queue: Queue, variable: Variable, bytes: &[u8]) -> Result<()> {
        self.context.enter()?;
        let (address, room) = lock(&self.kernels).variable(variable.module, variable.position)?;
        self.write(queue, address, &bytes[..bytes.len().min(room)])
    }

    fn encode_map(&self, tiles: Tiles, address: u64, element_bytes: usize) -> Result<Vec<u8>> {
        self.context.enter()?;
        tensor_map::encode(tiles, address, element_bytes)
    }

    fn load(&self, launch: &ValidLaunch) -> Result<Handle> {
        lock(&self.kernels).load(launch, &self.context)
    }

    fn submit(&self, queue: Queue, command: &Command) -> Result<Option<Findings>> {
        self.context.enter()?;
        enqueue(queue, command).map(|()| None)
    }

    fn measure(&self, queue: Queue, launch: &Command) -> Result<(Option<Findings>, Measured)> {
        self.context.enter()?;
        let (start, end) = (queues::Event::timed()?, queues::Event::timed()?);
        let address = lock(&self.pool).for_own_use(HEAD_START_BYTES)?;
        enqueue(queue, &Command::Fill { address, bytes: HEAD_START_BYTES, value: 0 })?;
        start.record(queue)?;
        enqueue(queue, launch)?;
        end.record(queue)?;
        queues::synchronize(queue)?;
        Ok((None, Measured::Seconds(queues::seconds_between(start.handle(), end.handle())?)))
    }

    fn synchronize(&self, queue: Queue) -> Result<()> {
        self.context.enter()?;
        queues::synchronize(queue)
    }

    fn new_queue(&self) -> Result<Queue> {
        self.context.enter()?;
        let queue = queues::new_queue()?;
        lock(&self.queues).push(queue);
        Ok(queue)
    }

    fn new_event(&self, queue: Queue) -> Result<Option<Handle>> {
        self.context.enter()?;
        let event = queues::Event::timed()?;
        event.record(queue)?;
        Ok(Some(event.into_handle()))
    }

    fn wait_for(&self, queue: Option<Queue>, event: Handle) -> Result<()> {
        self.context.enter()?;
        queues::wait_for(queue, event)
    }

    fn seconds_between(&self, start: Handle, end: Handle) -> Result<f64> {
        self.context.enter()?;
        queues::seconds_between(start, end)
    }

    fn drop_event(&self, event: Handle) {
        self.context.enter().ok();
        drop(queues::Event::from_handle(event));
    }

    fn new_graph(&self, commands: &[Command]) -> Result<Option<Handle>> {
        if driver::is_simulated() {
            return Ok(None);
        }
        self.context.enter()?;
        queues::capture(|queue| commands.iter().try_for_each(|it| enqueue(queue, it))).map(Some)
    }

    fn submit_graph(&self, queue: Queue, graph: Handle) -> Result<()> {
        self.context.enter()?;
        queues::launch_graph(queue, graph)
    }

    fn drop_graph(&self, graph: Handle) {
        self.context.enter().ok();
        queues::destroy_graph(graph);
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Memory and modules go next. Nothing more can be done about a failure here.
        self.context.enter().and_then(|()| queues::synchronize_all()).ok();
        lock(&self.queues).drain(..).for_each(queues::destroy_queue);
    }
}
