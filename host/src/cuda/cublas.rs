//! cuBLAS, loaded at run time, for `bench` to measure against.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use cust::sys::{CUdeviceptr, CUstream};
use libloading::Library;
use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, Start};

use crate::error::{Error, Result};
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

/// cuBLAS's C = A × B, on a stream that is the only one to use those buffers.
pub struct Cublas<'a> {
    api: &'static Api,
    handle: Handle,
    stream: &'a Stream,
    matrices: [AnyBuffer; 3],
    element: c_int,
    compute: c_int,
    shape: [c_int; 3],
    workspace: AnyBuffer,
}

impl<'a> Cublas<'a> {
    /// Every sum is made in f32. With TF32, f32 inputs are first cut to 11 bits, for the tensor cores.
    pub fn new(stream: &'a Stream, [a, b, c]: [&AnyBuffer; 3], allows_tf32: bool) -> Result<Self> {
        let shape @ [rows, inner, cols] = [a.shape()[0], a.shape()[1], b.shape()[1]];
        assert_eq!([b.shape(), c.shape()], [[inner, cols], [rows, cols]]);
        assert_eq!([b.element(), c.element()], [a.element(); 2]);
        if shape.iter().any(|&side| side == 0 || c_int::try_from(side).is_err()) {
            return Err(Error::Invalid("cuBLAS takes sides from 1 to 2,147,483,647".into()));
        }
        let mut product = Self {
            api: api()?,
            handle: ptr::null_mut(),
            stream,
            matrices: [a, b, c].map(AnyBuffer::clone),
            element: match a.element() {
                Some(Element::F32) => REAL_F32,
                Some(Element::F16) => REAL_F16,
                Some(Element::Bf16) => REAL_BF16,
                _ => return Err(Error::Invalid("cuBLAS is timed on f32, bf16 and f16".into())),
            },
            compute: if allows_tf32 { COMPUTE_IN_TF32 } else { COMPUTE_IN_F32 },
            shape: shape.map(|side| side as c_int),
            workspace: stream.allocate(
                "workspace",
                Element::U8,
                &[WORKSPACE_BYTES],
                Start::Uninitialised,
            )?,
        };
        let (api, workspace) = (product.api, product.workspace.address());
        // SAFETY: the stream and the workspace outlive the handle, which `drop` destroys.
        unsafe {
            check((api.create)(&mut product.handle), "start cuBLAS")?;
            check((api.set_stream)(product.handle, stream.as_raw().cast()), "set cuBLAS's stream")?;
            let granted = (api.set_workspace)(product.handle, workspace, WORKSPACE_BYTES);
            check(granted, "give cuBLAS its workspace")?;
            let set = (api.set_math_mode)(product.handle, NO_REDUCED_PRECISION_SUMS);
            check(set, "set cuBLAS's math mode")?;
        }
        Ok(product)
    }

    /// Puts the product on the stream.
    pub fn multiply(&self) -> Result<()> {
        let ([a, b, c], ty) = (self.matrices.each_ref().map(AnyBuffer::address), self.element);
        let [rows, inner, cols] = self.shape;
        // cuBLAS is column-major, and sees each matrix transposed. So ask it for Cᵀ = Bᵀ × Aᵀ.
        // SAFETY: `new` held the three buffers to this shape, and `drop` waits before it lets go of them.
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

impl Drop for Cublas<'_> {
    fn drop(&mut self) {
        // After a failure nothing is running.
        self.stream.synchronize().ok();
        if !self.handle.is_null() {
            // SAFETY: the handle came from `create`, and is not used again.
            unsafe { (self.api.destroy)(self.handle) };
        }
    }
}
