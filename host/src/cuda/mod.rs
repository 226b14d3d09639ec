//! The GPU backend, on `cust`. All of the host's unsafe code is in this folder.
//!
//! `driver` is the raw layer. The files beside it wrap one job each in a safe interface.
#![allow(unsafe_code)]

mod cublas;
mod driver;
mod fusing;
mod gaps;
mod loaded;
mod presets;
mod printing;
mod tensor_map;
mod timing;

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use cust::context::{Context, CurrentContext, ResourceLimit};
use cust::device::{Device, DeviceAttribute};
use cust::module::Module;
use cust::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use cust::{CudaApiVersion, CudaFlags};

use crate::backend::{Backend, Outcome};
use crate::error::{Error, Result};
use crate::plan::DeviceInfo;
use crate::validate::ValidPlan;
use driver::{Checked, Status};
use fusing::Fusing;

pub const IS_BUILT_IN: bool = true;

/// Once the driver's buffer for device printing is full, it overwrites the oldest lines.
const PRINT_BUFFER_BYTES: usize = 64 << 20;

/// The first GPU that the driver lists. `CUDA_VISIBLE_DEVICES` chooses among several.
pub struct Gpu {
    info: DeviceInfo,
    /// By PTX text. Declared before the context, which must outlive them.
    modules: Mutex<HashMap<String, Arc<Module>>>,
    context: Context,
}

impl Gpu {
    /// Fails as `Unsupported` when there is no driver or no GPU.
    pub fn open() -> Result<Self> {
        driver::load()?;
        cust::init(CudaFlags::empty()).or_report("start").map_err(|_| {
            Error::Unsupported(format!("no GPU answers: {}", driver::last_failure()))
        })?;
        let device = Device::get_device(0).or_report("find a GPU")?;
        let attribute = |which| {
            device.get_attribute(which).map(i32::unsigned_abs).or_report("describe the GPU")
        };
        let info = DeviceInfo {
            name: device.name().or_report("name the GPU")?,
            sm: attribute(DeviceAttribute::ComputeCapabilityMajor)? * 10
                + attribute(DeviceAttribute::ComputeCapabilityMinor)?,
            sm_count: attribute(DeviceAttribute::MultiprocessorCount)?,
            max_shared_bytes: max_shared_bytes(device)?,
            memory_bytes: device.total_memory().or_report("measure the GPU's memory")? as u64,
        };
        let context = Context::new(device).or_report("open the GPU")?;
        // The driver refuses this once a kernel that could print or panic has run. That can only be
        // one of the program that uses this library, which then keeps the size that it had.
        CurrentContext::set_resource_limit(ResourceLimit::PrintfFifoSize, PRINT_BUFFER_BYTES).ok();
        Ok(Self { info, modules: Mutex::default(), context })
    }

    /// The newest CUDA that the driver supports, such as "13.0".
    pub fn driver_version() -> Result<String> {
        driver::load()?;
        let version = CudaApiVersion::get().or_report("tell its version")?;
        Ok(format!("{}.{}", version.major(), version.minor()))
    }

    /// Such as "13.1.0".
    pub fn cublas_version() -> Result<String> {
        cublas::version()
    }

    /// The driver keeps a current context for each thread, so every way in starts here.
    fn enter(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).or_report("select the GPU")
    }

    fn module(&self, ptx: &str) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.get(ptx) {
            return Ok(Arc::clone(module));
        }
        let module = self.compile(ptx)?;
        Ok(Arc::clone(modules.entry(ptx.to_owned()).or_insert(module)))
    }

    /// A module of its own, whose variables are as the PTX gives them.
    fn compile(&self, ptx: &str) -> Result<Arc<Module>> {
        let text =
            CString::new(ptx).map_err(|_| Error::Invalid("the PTX holds a zero byte".into()))?;
        let module = Module::from_ptx_cstr(&text, &[]).map_err(|_| self.explain_refusal(&text))?;
        Ok(Arc::new(module))
    }

    /// `cust` drops the compiler's log, so compile the refused text once more to get it.
    fn explain_refusal(&self, ptx: &CStr) -> Error {
        let status = driver::last_failure();
        let mut log = vec![0u8; 8192];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (mut module, text) = (ptr::null_mut(), ptx.as_ptr().cast());
        // SAFETY: the text ends in a zero, there are two options and two values, and the log
        // outlives the call and is longer than the size given for it.
        unsafe {
            driver::cuModuleLoadDataEx(&mut module, text, 2, &mut options[0], &mut values[0]);
        }
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let DeviceInfo { name, sm, .. } = &self.info;
        let message =
            format!("the driver cannot load this PTX on {name} (sm_{sm}): {status}\n{log}");
        let message = message.trim_end().to_owned();
        match status {
            // The driver calls PTX for a newer GPU invalid too, and only its log tells them apart.
            Status::INVALID_PTX if !log.to_lowercase().contains("target") => {
                Error::Invalid(message)
            }
            _ => Error::Unsupported(message),
        }
    }
}

/// What a block may have if it asks. `cust` knows only the 48 KiB that it gets without asking.
fn max_shared_bytes(device: Device) -> Result<u32> {
    use cust::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as OPT_IN;
    let mut bytes = 0;
    // SAFETY: the driver writes one int.
    unsafe { driver::cuDeviceGetAttribute(&mut bytes, OPT_IN, device.as_raw()) }
        .or_report("describe the GPU")?;
    Ok(bytes.unsigned_abs())
}

impl Backend for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&self, plan: &ValidPlan) -> Result<Outcome> {
        let mut outcome = self.load(plan, loaded::POISON, Fusing::Forbidden)?.run()?;
        if plan.plan().is_foreign && outcome.faults.is_empty() {
            outcome.faults = gaps::find(self, plan, &outcome)?;
        }
        Ok(outcome)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // The modules unload from the current context, and this may be a thread that never had one.
        // Nothing more can be done about a failure here.
        self.enter().ok();
    }
}
