//! Finding a GPU, and the context that everything on it belongs to.

use std::ptr;

use cust::context::{CurrentContext, ResourceLimit};
use cust::device::Device;
use cust::sys::CUdevice_attribute::{self, *};
use cust::sys::{CUcontext, CUdevice};
use cust::{CudaApiVersion, CudaFlags};

use super::driver::{self, Checked};
use crate::backend::DeviceInfo;
use crate::error::{Error, Result};

/// Once the driver's buffer for device printing is full, it overwrites the oldest lines.
const PRINT_BUFFER_BYTES: usize = 64 << 20;

pub struct Context {
    /// A `CUcontext`, which any thread may use.
    handle: usize,
    /// None if it is another library's.
    _retained: Option<cust::context::Context>,
}

impl Context {
    /// The primary context of the first GPU. Fails as `Unsupported` when there is no driver or no GPU.
    pub fn first() -> Result<(Self, DeviceInfo)> {
        start()?;
        let device = Device::get_device(0).or_report("find a GPU")?;
        let context = cust::context::Context::new(device).or_report("open the GPU")?;
        // The driver refuses this once a kernel that could print or panic has run, and the
        // buffer then keeps the size that it had.
        CurrentContext::set_resource_limit(ResourceLimit::PrintfFifoSize, PRINT_BUFFER_BYTES).ok();
        let handle = context.as_raw().expose_provenance();
        Ok((Self { handle, _retained: Some(context) }, describe(device)?))
    }

    pub fn current() -> Result<(Self, DeviceInfo)> {
        start()?;
        let context = current()?;
        if context.is_null() {
            return Err(Error::Invalid("this thread has no current CUDA context".into()));
        }
        let device = CurrentContext::get_device().or_report("find the GPU")?;
        Ok((Self { handle: context.expose_provenance(), _retained: None }, describe(device)?))
    }

    /// The driver keeps a current context for each thread, so every way in starts here.
    pub fn enter(&self) -> Result<()> {
        if current()?.addr() == self.handle {
            return Ok(());
        }
        // SAFETY: the context is retained, or its owner has promised to keep it.
        unsafe { driver::cuCtxSetCurrent(ptr::with_exposed_provenance_mut(self.handle)) }
            .or_report("select the GPU")
    }
}

fn current() -> Result<CUcontext> {
    let mut context = ptr::null_mut();
    // SAFETY: the driver writes one pointer.
    unsafe { driver::cuCtxGetCurrent(&mut context) }.or_report("find the context")?;
    Ok(context)
}

fn start() -> Result<()> {
    driver::load()?;
    let no_answer = |_| Error::Unsupported(format!("no GPU answers: {}", driver::last_failure()));
    cust::init(CudaFlags::empty()).map_err(no_answer)
}

/// The newest CUDA that the driver supports, such as "13.0".
///
/// # Errors
/// [`Error::Unsupported`] if there is no driver.
pub fn driver_version() -> Result<String> {
    driver::load()?;
    let version = CudaApiVersion::get().or_report("tell its version")?;
    Ok(format!("{}.{}", version.major(), version.minor()))
}

fn describe(device: Device) -> Result<DeviceInfo> {
    let attribute = |which| attribute(device.as_raw(), which);
    Ok(DeviceInfo {
        name: device.name().or_report("name the GPU")?,
        sm: attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        sm_count: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        // What a block may have if it asks. `cust` knows only the 48 KiB that it gets without asking.
        max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        memory_bytes: device.total_memory().or_report("measure the GPU's memory")? as u64,
    })
}

fn attribute(device: CUdevice, which: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver writes one int.
    unsafe { driver::cuDeviceGetAttribute(&mut value, which, device) }
        .or_report("describe the GPU")?;
    Ok(value.unsigned_abs())
}
