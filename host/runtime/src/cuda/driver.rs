//! The CUDA driver, loaded at run time.
//!
//! `cust` expects the linker to supply the `cu*` functions. This file supplies them, and each
//! forwards to the real driver if there is one. So the program links with no toolkit and starts
//! with no driver. Using a part of `cust` that calls a function not listed here is a link error.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::{fmt, ptr};

use cust::error::CudaResult;
use cust::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction,
    CUfunction_attribute, CUgraph, CUgraphExec, CUjit_option, CUlimit, CUmodule, CUstream,
};
use libloading::Library;
use warplab_sim::{Fault, FaultKind};

use crate::backend::Origin;
use crate::error::{Error, Result};

static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: loading runs the library's initialisers, and NVIDIA's driver is made to be loaded so.
    unsafe { Library::new("libcuda.so.1") }.ok()
});

pub fn load() -> Result<()> {
    let missing = "no NVIDIA driver is installed (libcuda.so.1 does not load)";
    DRIVER.as_ref().map(drop).ok_or_else(|| Error::Unsupported(missing.into()))
}

/// Whether the driver is that of `warplab exec`.
pub fn is_simulated() -> bool {
    // SAFETY: the symbol is only looked for.
    DRIVER
        .as_ref()
        .is_some_and(|driver| unsafe { driver.get::<*const c_void>("cuIsWarplab") }.is_ok())
}

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(u32);

impl Status {
    const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const INVALID_PTX: Self = Self(218);
    pub const NOT_FOUND: Self = Self(500);
    const ILLEGAL_ADDRESS: Self = Self(700);
    const OUT_OF_RESOURCES: Self = Self(701);
    const LAUNCH_TIMEOUT: Self = Self(702);
    const ASSERT: Self = Self(710);
    const STACK_ERROR: Self = Self(714);
    const ILLEGAL_INSTRUCTION: Self = Self(715);
    const MISALIGNED_ADDRESS: Self = Self(716);
    const INVALID_ADDRESS_SPACE: Self = Self(717);
    const LAUNCH_FAILED: Self = Self(719);
    const NOT_SUPPORTED: Self = Self(801);
    const UNKNOWN: Self = Self(999);
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = ptr::null();
        // SAFETY: the driver writes one pointer, to a static C string, or leaves it null.
        let text = unsafe {
            cuGetErrorString(*self, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        write!(f, "{} (CUDA error {})", text.to_string_lossy(), self.0)
    }
}

thread_local! {
    static LAST_FAILURE: Cell<Status> = const { Cell::new(Status::UNKNOWN) };
}

/// Why this thread's latest failing call failed.
pub fn last_failure() -> Status {
    LAST_FAILURE.get()
}

/// The codes of 2021. `cust` reads a status as an enum of these, so a newer one would be undefined behaviour.
#[rustfmt::skip]
const KNOWN_TO_CUST: [RangeInclusive<u32>; 14] = [
    0..=8, 34..=34, 100..=102, 200..=202, 205..=224, 300..=304, 400..=401, 500..=500, 600..=600,
    700..=705, 708..=720, 800..=809, 900..=911, 999..=999,
];

/// Keeps the real code of a failure, and returns one that `cust` knows.
fn remember(status: Status) -> Status {
    if status == Status::SUCCESS {
        return status;
    }
    LAST_FAILURE.set(status);
    if KNOWN_TO_CUST.iter().any(|codes| codes.contains(&status.0)) {
        status
    } else {
        Status::UNKNOWN
    }
}

/// The result of a call to the driver, made through `cust` or directly.
pub trait Checked<T> {
    /// `action` completes the sentence "the CUDA driver failed to".
    fn or_report(self, action: &'static str) -> Result<T>;
}

impl<T> Checked<T> for CudaResult<T> {
    fn or_report(self, action: &'static str) -> Result<T> {
        self.map_err(|_| failure(action))
    }
}

impl Checked<()> for Status {
    fn or_report(self, action: &'static str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(failure(action)) }
    }
}

fn failure(action: &'static str) -> Error {
    match fault_in_kernel(last_failure()) {
        Some(fault) => Origin::default().error(vec![fault]),
        None => Error::Driver { action, cause: last_failure().to_string() },
    }
}

/// Tells the failures that are the kernel's doing from those that are not.
fn fault_in_kernel(status: Status) -> Option<Fault> {
    if status == Status::OUT_OF_RESOURCES {
        let message =
            "the GPU refused the launch: the kernel needs too many registers for this block";
        let mut fault = Fault::new(FaultKind::TooManyRegisters, message.to_owned());
        fault.cure = Some("launch fewer threads in a block, or give the kernel launch bounds");
        return Some(fault);
    }
    let kind = match status {
        Status::ILLEGAL_ADDRESS | Status::INVALID_ADDRESS_SPACE => FaultKind::OutOfBounds,
        Status::MISALIGNED_ADDRESS => FaultKind::Misaligned,
        Status::LAUNCH_TIMEOUT => FaultKind::Timeout,
        Status::ASSERT
        | Status::STACK_ERROR
        | Status::ILLEGAL_INSTRUCTION
        | Status::LAUNCH_FAILED => FaultKind::Trap,
        _ => return None,
    };
    let mut fault = Fault::new(kind, format!("the GPU stopped the kernel: {status}"));
    fault.cure = Some("run it with WARPLAB_BACKEND=sim, which names the line and the thread");
    Some(fault)
}

/// `CUlaunchConfig`, which is newer than `cust`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: an id, and a union of 64 bytes.
#[repr(C)]
pub struct LaunchAttribute {
    id: c_uint,
    value: [u64; 8],
}

impl LaunchAttribute {
    /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`
    pub const START_EARLY: Self = Self { id: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };

    /// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`
    pub const COOPERATIVE: Self = Self { id: 2, value: [1, 0, 0, 0, 0, 0, 0, 0] };

    /// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`
    pub fn cluster(sides: [u32; 3]) -> Self {
        let [x, y, z] = sides.map(u64::from);
        Self { id: 4, value: [x | y << 32, z, 0, 0, 0, 0, 0, 0] }
    }
}

macro_rules! forward {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> Status {
            type Real = unsafe extern "C" fn($($type),*) -> Status;
            static REAL: LazyLock<Option<Real>> = LazyLock::new(|| {
                // SAFETY: this is the function's signature in cuda.h, and the driver stays loaded.
                unsafe { DRIVER.as_ref()?.get::<Real>(stringify!($name)) }.ok().map(|real| *real)
            });
            // SAFETY: our caller keeps the real function's contract.
            remember(REAL.map_or(Status::NOT_SUPPORTED, |real| unsafe { real($($arg),*) }))
        }
    )*};
}

forward! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorString(status: Status, text: *mut *const c_char);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, which: CUdevice_attribute, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxSynchronize();
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        option_count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetGlobal_v2(
        address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char
    );
    cuFuncGetAttribute(value: *mut c_int, which: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, which: CUfunction_attribute, value: c_int);
    cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuStreamBeginCapture_v2(stream: CUstream, mode: c_uint);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemAllocHost_v2(memory: *mut *mut c_void, bytes: usize);
    cuMemFreeHost(memory: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, args: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction,
        args: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuTensorMapEncodeTiled(
        map: *mut c_void, element: c_uint, rank: c_uint, address: CUdeviceptr,
        sides: *const u64, stride_bytes: *const u64, tile: *const u32, steps: *const u32,
        interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint
    );
}
