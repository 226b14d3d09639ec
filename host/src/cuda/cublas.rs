//! cuBLAS, loaded at run time, for `bench` to measure against.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use cust::memory::DeviceBuffer;
use cust::stream::Stream;
use cust::sys::{CUdeviceptr, CUstream};
use libloading::Library;

use super::loaded::{LoadedPlan, Work, allocate, read};
use crate::backend::Math;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::plan::BufferId;
use crate::scalar::Element;

const NAMES: [&str; 3] = ["libcublas.so.13", "libcublas.so.12", "libcublas.so"];
/// What NVIDIA recommends for Hopper, and more than for any older GPU.
const WORKSPACE_BYTES: usize = 32 << 20;

// Values of cuBLAS's enums.
const NO_TRANSPOSE: c_int = 0;
const REAL_F32: c_int = 0;
const REAL_F16: c_int = 2;
const REAL_BF16: c_int = 14;
const COMPUTE_IN_F32: c_int = 68;
const COMPUTE_IN_TF32: c_int = 77;
/// Otherwise cuBLAS may round the slices of a sum to 16 bits before it adds them up.
const NO_REDUCED_PRECISION_SUMS: c_int = 16;
const DEFAULT_ALGORITHM: c_int = -1;

type Handle = *mut c_void;

#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    handle: Handle, transpose_a: c_int, transpose_b: c_int, m: c_int, n: c_int, k: c_int,
    alpha: *const f32,
    a: CUdeviceptr, a_type: c_int, a_stride: c_int,
    b: CUdeviceptr, b_type: c_int, b_stride: c_int,
    beta: *const f32,
    c: CUdeviceptr, c_type: c_int, c_stride: c_int,
    compute: c_int, algorithm: c_int,
) -> c_int;

struct Api {
    get_property: unsafe extern "C" fn(which: c_int, value: *mut c_int) -> c_int,
    create: unsafe extern "C" fn(*mut Handle) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> c_int,
    set_workspace: unsafe extern "C" fn(Handle, CUdeviceptr, usize) -> c_int,
    set_math_mode: unsafe extern "C" fn(Handle, c_int) -> c_int,
    gemm: GemmEx,
    _library: Library,
}

static API: LazyLock<Option<Api>> = LazyLock::new(|| {
    // SAFETY: cuBLAS is made to be loaded at run time. Each field has the signature that
    // cublas_api.h gives its function, and the library is kept beside them.
    unsafe {
        let library = NAMES.into_iter().find_map(|name| Library::new(name).ok())?;
        Some(Api {
            get_property: *library.get("cublasGetProperty").ok()?,
            create: *library.get("cublasCreate_v2").ok()?,
            destroy: *library.get("cublasDestroy_v2").ok()?,
            set_stream: *library.get("cublasSetStream_v2").ok()?,
            set_workspace: *library.get("cublasSetWorkspace_v2").ok()?,
            set_math_mode: *library.get("cublasSetMathMode").ok()?,
            gemm: *library.get("cublasGemmEx").ok()?,
            _library: library,
        })
    }
});

fn api() -> Result<&'static Api> {
    API.as_ref().ok_or_else(|| {
        Error::Unsupported(
            "cuBLAS 12 or 13 does not load: install it, or add its folder to LD_LIBRARY_PATH"
                .into(),
        )
    })
}

fn check(status: c_int, action: &'static str) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Driver { action, cause: format!("cuBLAS status {status}") }),
    }
}

/// Such as "13.1.0".
pub fn version() -> Result<String> {
    let mut parts = [0; 3];
    for (which, part) in (0..).zip(&mut parts) {
        // SAFETY: properties 0, 1 and 2 are the parts of the version, and each is one int.
        check(unsafe { (api()?.get_property)(which, part) }, "tell cuBLAS's version")?;
    }
    Ok(parts.map(|part| part.to_string()).join("."))
}

/// cuBLAS's product of a loaded plan's inputs, into an output of its own.
pub struct Product<'a> {
    api: &'static Api,
    handle: Handle,
    plan: &'a LoadedPlan<'a>,
    inputs: [BufferId; 2],
    element: c_int,
    compute: c_int,
    shape: [c_int; 3],
    output: DeviceBuffer<u8>,
    workspace: DeviceBuffer<u8>,
}

impl<'a> Product<'a> {
    /// `shape` is rows, inner, cols. The output has the type of the inputs.
    pub fn new(
        plan: &'a LoadedPlan<'a>,
        inputs: [BufferId; 2],
        element: Element,
        shape: [usize; 3],
        math: Math,
    ) -> Result<Self> {
        let [rows, inner, cols] = shape;
        let sizes = [rows * inner, inner * cols].map(|count| count * element.bytes());
        assert_eq!(inputs.map(|input| plan.memory(input).len()), sizes);
        if shape.iter().any(|&side| side == 0 || c_int::try_from(side).is_err()) {
            return Err(Error::Invalid("cuBLAS takes sides from 1 to 2,147,483,647".into()));
        }
        let mut product = Self {
            api: api()?,
            handle: ptr::null_mut(),
            plan,
            inputs,
            element: match element {
                Element::F32 => REAL_F32,
                Element::F16 => REAL_F16,
                Element::Bf16 => REAL_BF16,
                other => return Err(Error::Invalid(format!("cuBLAS is not timed on {other}"))),
            },
            compute: match math {
                Math::F32 => COMPUTE_IN_F32,
                Math::Tf32 => COMPUTE_IN_TF32,
            },
            shape: shape.map(|side| side as c_int),
            output: allocate(rows * cols * element.bytes(), "cuBLAS's result")?,
            workspace: allocate(WORKSPACE_BYTES, "cuBLAS's workspace")?,
        };
        let (api, workspace) = (product.api, product.workspace.as_device_ptr().as_raw());
        // SAFETY: the stream and the workspace outlive the handle, which `drop` destroys.
        unsafe {
            check((api.create)(&mut product.handle), "start cuBLAS")?;
            check((api.set_stream)(product.handle, plan.stream.as_inner()), "set cuBLAS's stream")?;
            let granted = (api.set_workspace)(product.handle, workspace, WORKSPACE_BYTES);
            check(granted, "give cuBLAS its workspace")?;
            let set = (api.set_math_mode)(product.handle, NO_REDUCED_PRECISION_SUMS);
            check(set, "set cuBLAS's math mode")?;
        }
        Ok(product)
    }

    /// Multiplies once, and reads the result back.
    pub fn run(&self) -> Result<Bytes> {
        self.enqueue(&self.plan.stream)?;
        self.plan.wait()?;
        read(&self.output)
    }
}

impl Work for Product<'_> {
    fn enqueue(&self, stream: &Stream) -> Result<()> {
        assert_eq!(stream.as_inner(), self.plan.stream.as_inner(), "the handle has one stream");
        let [a, b] = self.inputs.map(|input| self.plan.memory(input).as_device_ptr().as_raw());
        let (c, ty) = (self.output.as_device_ptr().as_raw(), self.element);
        let [rows, inner, cols] = self.shape;
        // cuBLAS is column-major, and sees each matrix transposed. So ask it for Cᵀ = Bᵀ × Aᵀ.
        // SAFETY: `new` held the three buffers to this shape, and they outlive `self`.
        #[rustfmt::skip]
        let status = unsafe {
            (self.api.gemm)(
                self.handle, NO_TRANSPOSE, NO_TRANSPOSE, cols, rows, inner,
                &1.0, b, ty, cols, a, ty, inner,
                &0.0, c, ty, cols,
                self.compute, DEFAULT_ALGORITHM,
            )
        };
        check(status, "multiply with cuBLAS")
    }
}

impl Drop for Product<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle came from `create`, and is not used again.
            unsafe { (self.api.destroy)(self.handle) };
        }
    }
}
