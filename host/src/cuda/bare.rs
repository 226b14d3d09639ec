//! A launch by cust's own macro, for `bench` to hold a typed one against.

use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use warplab_runtime::raw::{AnyBuffer, Launch};

use crate::error::{Error, Result};

/// Of a kernel that takes `(a: &[f32], b: &[f32], c: *mut f32)`, in the current context.
pub struct BareLaunch {
    module: Module,
    stream: Stream,
    launch: Launch,
    buffers: [AnyBuffer; 3],
}

fn failed(error: cust::error::CudaError) -> Error {
    Error::Driver { action: "launch through cust", cause: error.to_string() }
}

impl BareLaunch {
    /// `launch` is the same launch, as the runtime would make it.
    pub fn new(launch: Launch, buffers: [AnyBuffer; 3]) -> Result<Self> {
        let module = Module::from_ptx(&launch.module.text, &[]).map_err(failed)?;
        let stream = Stream::new(StreamFlags::DEFAULT, None).map_err(failed)?;
        Ok(Self { module, stream, launch, buffers })
    }

    /// Gives `time` a function that launches once, and then waits for the GPU.
    pub fn with<T>(&self, time: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<T>) -> Result<T> {
        let function = self.module.get_function(&*self.launch.entry).map_err(failed)?;
        let (stream, grid, block) = (&self.stream, self.launch.grid[0], self.launch.block[0]);
        let ([a, b, c], length) =
            (self.buffers.each_ref().map(AnyBuffer::address), self.buffers[0].len());
        let timed = time(&|| {
            // SAFETY: these are the kernel's parameters, and the buffers outlive the wait below.
            unsafe { cust::launch!(function<<<grid, block, 0, stream>>>(a, length, b, length, c)) }
                .map_err(failed)
        });
        stream.synchronize().map_err(failed).and(timed)
    }
}
