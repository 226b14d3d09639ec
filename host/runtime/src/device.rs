//! Opening a GPU, or the simulator.

use std::env;
use std::ffi::c_void;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Once};

use warplab_estimate::Views;
use warplab_sim::Settings;

use crate::backend::{Description, DeviceInfo, Fusing, Queue, lock};
use crate::context::Context;
use crate::cuda;
use crate::dry::{self, Dry};
use crate::error::{Error, Result};
use crate::memory::AnyBuffer;
use crate::simulated::{self, Simulated};
use crate::stream::Stream;

/// The oldest GPU that warplab's PTX is for, and the first CUDA to read its version of PTX.
const OLDEST_SM: u32 = 75;
const OLDEST_CUDA: [u32; 2] = [12, 4];

/// A GPU, or the simulator. It stands for its own [`Stream`], and so has all of that one's methods.
///
/// A clone is the same device, and threads can share one.
#[derive(Debug)]
pub struct Device(Stream);

impl Device {
    /// The GPU if there is one that can run warplab's PTX. Otherwise the simulator, which it says on stderr.
    ///
    /// | variable | does |
    /// | --- | --- |
    /// | `WARPLAB_BACKEND=auto`, `gpu` or `sim` | chooses the device |
    /// | `WARPLAB_PROFILE=1` | prints each kernel's calls, time and share, once the device and its buffers are dropped |
    ///
    /// # Errors
    /// If `WARPLAB_BACKEND` is none of those, or asks for a GPU and there is none.
    pub fn open() -> Result<Self> {
        let setting = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let mut context = match &*setting("WARPLAB_BACKEND").trim().to_lowercase() {
            "gpu" => gpu(None, Fusing::Forbidden).map_err(|it| it.about("WARPLAB_BACKEND=gpu"))?,
            "sim" => announced_simulator("WARPLAB_BACKEND is sim"),
            "" | "auto" => usable_gpu().unwrap_or_else(|why| announced_simulator(&why.to_string())),
            other => {
                let cause = format!("WARPLAB_BACKEND should be auto, gpu or sim, and is `{other}`");
                return Err(Error::Invalid(cause));
            }
        };
        if !["", "0", "false", "off"].contains(&setting("WARPLAB_PROFILE").trim()) {
            context.print_profile_at_the_end();
        }
        Ok(Self(Stream::first_of(context)))
    }

    /// The first GPU that the driver lists, however old. `CUDA_VISIBLE_DEVICES` chooses among several.
    ///
    /// # Errors
    /// [`Error::Unsupported`] when there is no driver or no GPU.
    pub fn gpu() -> Result<Self> {
        Self::gpu_with(Fusing::Forbidden)
    }

    /// The simulator, which presents itself as an H100 and finds races and other faults.
    pub fn simulator() -> Self {
        Self::simulator_with(Settings::default())
    }

    /// The GPU of a program that is already on cust or cudarc. The device's own stream is then this
    /// `CUstream`, and [`view_of`](Stream::view_of) takes that program's pointers. Keep the device: it
    /// holds the compiled kernels, and dropping it waits for the GPU.
    ///
    /// # Safety
    /// The stream's context is this thread's current one. Both outlive the device and all that is made of it.
    /// Graphs are made by [`record`](Stream::record): the other library's capture would not keep an
    /// operation's scratch memory alive.
    ///
    /// # Errors
    /// [`Error::Unsupported`] when there is no driver, and [`Error::Invalid`] when there is no current context.
    #[allow(unsafe_code)]
    pub unsafe fn on_stream(stream: *mut c_void) -> Result<Self> {
        let queue = Some(Queue(stream.expose_provenance()));
        gpu(queue, Fusing::Forbidden).map(|context| Self(Stream::first_of(context)))
    }

    /// Another stream, whose work may run beside this device's own.
    ///
    /// # Errors
    /// If the driver refuses.
    pub fn stream(&self) -> Result<Stream> {
        self.0.another()
    }

    /// Such as `NVIDIA H100 80GB HBM3` or `simulated H100`.
    pub fn name(&self) -> &str {
        &self.info().name
    }
}

/// For tools that judge and time kernels.
#[doc(hidden)]
impl Device {
    pub fn gpu_with(fusing: Fusing) -> Result<Self> {
        gpu(None, fusing).map(|context| Self(Stream::first_of(context)))
    }

    pub fn simulator_with(settings: Settings) -> Self {
        Self(Stream::first_of(simulator(settings)))
    }

    /// What the simulator's settings asked it to watch. The buffers have to be there still.
    pub fn take_views(&self) -> Views {
        self.0.context.backend.take_views()
    }

    /// Does `work` on a device like `info` that has no memory and runs nothing. Launches are still
    /// checked. Also returns the buffers that were asked for.
    pub fn dry_run<T>(
        info: &DeviceInfo,
        work: impl FnOnce(&Stream) -> Result<T>,
    ) -> Result<(T, Vec<Description>)> {
        let buffers = Arc::<Mutex<_>>::default();
        let context = Context::new(Box::new(Dry(buffers.clone())), info.clone(), true, Queue(0));
        let result = work(&Stream::first_of(context))?;
        Ok((result, std::mem::take(&mut *lock(&buffers))))
    }

    /// The place of a dry run's buffer among those that were asked for.
    pub fn place_in_dry_run(buffer: &AnyBuffer) -> usize {
        (buffer.region.allocation.address / dry::SPACING) as usize
    }
}

fn gpu(foreign: Option<Queue>, fusing: Fusing) -> Result<Context> {
    let (backend, info, queue) = cuda::open(foreign, fusing)?;
    Ok(Context::new(backend, info, false, queue))
}

fn usable_gpu() -> Result<Context> {
    let context = gpu(None, Fusing::Forbidden)?;
    let why_not = gpu_is_too_old(&context.info).or(driver_is_too_old(&cuda::driver_version()?));
    why_not.map_or(Ok(context), |why| Err(Error::Unsupported(why)))
}

fn simulator(settings: Settings) -> Context {
    Context::new(Box::new(Simulated::new(settings)), simulated::info(), true, Queue(0))
}

fn announced_simulator(why: &str) -> Context {
    static SAID: Once = Once::new();
    SAID.call_once(|| eprintln!("warplab: simulating an H100, because {why}"));
    simulator(Settings::default())
}

/// Why warplab's PTX cannot run on it, if so.
pub fn gpu_is_too_old(DeviceInfo { name, sm, .. }: &DeviceInfo) -> Option<String> {
    (*sm < OLDEST_SM)
        .then(|| format!("{name} is sm_{sm}, and the kernels need sm_{OLDEST_SM} or later"))
}

/// The same for a driver, by the newest CUDA that it supports.
pub fn driver_is_too_old(cuda: &str) -> Option<String> {
    let (found, [major, minor]) = (cuda.split('.').flat_map(str::parse::<u32>), OLDEST_CUDA);
    found.lt(OLDEST_CUDA).then(|| {
        format!("the driver is for CUDA {cuda}, and the kernels need {major}.{minor} (driver 550) or later")
    })
}

impl Clone for Device {
    fn clone(&self) -> Self {
        Self(self.0.alias())
    }
}

impl Deref for Device {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.0
    }
}

impl AsRef<Stream> for Device {
    fn as_ref(&self) -> &Stream {
        &self.0
    }
}
