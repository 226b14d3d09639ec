//! cuBLAS's handles, and its plain and batched products of real numbers.

use super::{Arguments, Table, copies};
use crate::state::Process;
use crate::state::operations::Claim::{Device, Host};
use crate::state::operations::{Claim, Task, Transfer};
use crate::state::products::Element::{Bf16, F16, F32, F64};
use crate::state::products::{Element, Factor, Library, Matrix, Product, Starts};
use crate::state::streams::Return;
use crate::status::{Result, Status, require};
use crate::work::{order, queue};

/// Of cuBLAS, as its major, minor and patch numbers.
const VERSION: [u32; 3] = [13, 0, 0];

/// `cublasStatus_t`
const STATUSES: &[(u32, &str, &str)] = &[
    (0, "SUCCESS", "success"),
    (1, "NOT_INITIALIZED", "the library was not initialized"),
    (3, "ALLOC_FAILED", "the resource allocation failed"),
    (7, "INVALID_VALUE", "an unsupported value or parameter was passed to the function"),
    (8, "ARCH_MISMATCH", "the function requires an architectural feature absent from the device"),
    (11, "MAPPING_ERROR", "an access to GPU memory space failed"),
    (13, "EXECUTION_FAILED", "the function failed to launch on the GPU"),
    (14, "INTERNAL_ERROR", "an internal operation failed"),
    (15, "NOT_SUPPORTED", "the requested functionality is not supported"),
    (16, "LICENSE_ERROR", "the license check failed"),
];

/// cuBLAS's number for an error of CUDA's.
pub fn code(status: Status) -> u32 {
    match status {
        Status::NOT_INITIALIZED | Status::NO_DEVICE => 1,
        Status::INVALID_VALUE => 7,
        Status::NOT_SUPPORTED => 15,
        _ => 13,
    }
}

pub const WORDS: Table = &[("cublasGetStatusName cublasGetStatusString", |p, [code, ..]| {
    let text = match STATUSES.iter().find(|it| it.0 == code as u32) {
        Some((_, name, _)) if p.reporter.site.function.ends_with("Name") => {
            format!("CUBLAS_STATUS_{name}")
        }
        found => found.map_or("<unknown>", |it| it.2).to_owned(),
    };
    p.call.value = Some(p.program.keep(&text)?);
    Ok(())
})];

pub const FUNCTIONS: Table = &[
    ("cublasCreate cublasLtCreate", |p, [out, ..]| {
        let handle = p.new_handle();
        p.cublas.insert(handle, Library::default());
        p.program.put(out, handle)
    }),
    ("cublasDestroy cublasLtDestroy", |p, [handle, ..]| {
        library(p, handle)?;
        // It frees its workspace, which waits for the device.
        order::wait_for_all(p, p.context()?).map(|()| _ = p.cublas.remove(&handle))
    }),
    ("cublasGetVersion", |p, [_, out, ..]| p.program.put_int(out, 10_000 * VERSION[0])),
    ("cublasGetProperty", |p, [part, out, ..]| {
        p.program.put_int(out, *VERSION.get(part as u32 as usize).ok_or(Status::INVALID_VALUE)?)
    }),
    ("cublasSetStream", |p, [handle, stream, ..]| library(p, handle).map(|it| it.stream = stream)),
    ("cublasGetStream", |p, [handle, out, ..]| {
        library(p, handle).map(|it| it.stream).and_then(|stream| p.program.put(out, stream))
    }),
    ("cublasSetMathMode", |p, [handle, mode, ..]| {
        library(p, handle).map(|it| it.math_mode = mode as u32)
    }),
    ("cublasGetMathMode", |p, [handle, out, ..]| {
        library(p, handle).map(|it| it.math_mode).and_then(|mode| p.program.put_int(out, mode))
    }),
    ("cublasSetPointerMode", |p, [handle, mode, ..]| {
        library(p, handle).map(|it| it.has_factors_on_device = mode as u32 != 0)
    }),
    ("cublasGetPointerMode", |p, [handle, out, ..]| {
        let mode = library(p, handle)?.has_factors_on_device;
        p.program.put_int(out, mode.into())
    }),
    // Hints about how to compute.
    ("cublasSetWorkspace cublasSetAtomicsMode", |p, [handle, ..]| library(p, handle).map(drop)),
    (
        "cublasSetVector cublasSetVectorAsync cublasGetVector cublasGetVectorAsync",
        |p, [count, size, a, b, c, d, stream, ..]| {
            copy_matrix(p, [1, count, size, a, b, c, d, stream])
        },
    ),
    (
        "cublasSetMatrix cublasSetMatrixAsync cublasGetMatrix cublasGetMatrixAsync",
        |p, [a, b, c, d, e, f, g, h, ..]| copy_matrix(p, [a, b, c, d, e, f, g, h]),
    ),
    (
        "cublasHgemm cublasSgemm cublasDgemm cublasSgemmEx cublasGemmEx \
         cublasHgemmBatched cublasSgemmBatched cublasDgemmBatched cublasGemmBatchedEx \
         cublasHgemmStridedBatched cublasSgemmStridedBatched cublasDgemmStridedBatched \
         cublasGemmStridedBatchedEx",
        gemm,
    ),
    ("cublasSgemv cublasDgemv", gemv),
];

fn library(p: &mut Process, handle: u64) -> Result<&mut Library> {
    if !p.cublas.contains_key(&handle) {
        order::dead_handle(p, "cuBLAS handle");
    }
    p.cublas.get_mut(&handle).ok_or(Status::NOT_INITIALIZED)
}

fn refuse(p: &mut Process, deed: &str) -> Status {
    let cure = "cuBLAS stores a matrix column by column, so a leading dimension is at least its rows as stored; for row-major C = AB, ask for BA with M and N swapped";
    p.reporter.invalid(deed, cure, Status::INVALID_VALUE)
}

/// An `int` that may not be negative.
fn size(p: &mut Process, argument: u64) -> Result<u64> {
    (argument as i32)
        .try_into()
        .map_err(|_| refuse(p, &format!("is given a size of {}", argument as i32)))
}

fn is_transposed(p: &mut Process, operation: u64) -> Result<bool> {
    match operation as u32 {
        operation @ 0..=2 => Ok(operation != 0),
        _ => Err(refuse(p, "is given an operation that is none of CUBLAS_OP_N, _T and _C")),
    }
}

/// The S of `cublasSgemm`.
fn element_in_name(p: &Process) -> Element {
    match p.reporter.site.function.as_bytes()["cublas".len()] {
        b'H' => F16,
        b'D' => F64,
        _ => F32,
    }
}

fn copy_matrix(
    p: &mut Process,
    [rows, columns, element, from, from_leading, to, to_leading, stream]: [u64; 8],
) -> Result {
    let [rows, columns, element, from_leading, to_leading] = [
        size(p, rows)?,
        size(p, columns)?,
        size(p, element)?,
        size(p, from_leading)?,
        size(p, to_leading)?,
    ];
    require(element > 0 && from_leading > 0 && to_leading > 0)?;
    let [source, target] =
        if p.reporter.site.function.contains("Set") { [Host, Device] } else { [Device, Host] };
    let side =
        |address, claim: Claim, leading| copies::side(address, claim, leading * element, 0, [0; 3]);
    let (from, to) = (side(from, source, from_leading), side(to, target, to_leading));
    copies::copy(p, Transfer { to, from, extent: [rows * element, columns, 1] }, stream)
}

/// All the forms have their arguments in one order, and each leaves out those that it does not need.
fn gemm(p: &mut Process, [handle, turn_a, turn_b, m, n, k, alpha, rest @ ..]: Arguments) -> Result {
    let (name, mut rest) = (p.reporter.site.function.clone(), rest.into_iter());
    let [has_types, is_strided, is_batched] =
        ["Ex", "Strided", "Batched"].map(|it| name.contains(it));
    let mut next = |is_there: bool| is_there.then(|| rest.next()).flatten();
    let matrix = |p: &mut Process, is_transposed, next: &mut dyn FnMut(bool) -> Option<u64>| {
        let [first, element, leading, stride] = [true, has_types, true, is_strided].map(next);
        let (first, leading) = (first.unwrap_or(0), size(p, leading.unwrap_or(0))?);
        let starts = match stride {
            None if is_batched => Starts::Listed(first),
            _ => Starts::Strided { first, stride: stride.unwrap_or(0).cast_signed() },
        };
        // `cudaDataType`
        let element =
            match element.map(|it| it as u32) {
                None => element_in_name(p),
                Some(0) => F32,
                Some(1) => F64,
                Some(2) => F16,
                Some(14) => Bf16,
                Some(_) => return Err(p.reporter.unsupported(
                    "the program asks cuBLAS for a product that is not in f16, bf16, f32 or f64",
                )),
            };
        Ok(Matrix { starts, element, leading, is_transposed })
    };
    let turns = [is_transposed(p, turn_a)?, is_transposed(p, turn_b)?];
    let (a, b) = (matrix(p, turns[0], &mut next)?, matrix(p, turns[1], &mut next)?);
    let (beta, c) = (next(true).unwrap_or(0), matrix(p, false, &mut next)?);
    let batch = size(p, next(is_batched).unwrap_or(1))?;
    // `cublasComputeType_t`
    let sums = match next(name.starts_with("cublasGemm")).map(|it| it as u32) {
        None => element_in_name(p),
        Some(64 | 65) => F16,
        Some(70 | 71 | 79) => F64,
        Some(_) => F32,
    };
    let is_offered = match sums {
        F32 => a.element != F64 && [a.element, F32].contains(&c.element),
        _ => a.element == sums && c.element == sums,
    };
    if !is_offered || a.element != b.element {
        let cure = "give A and B one type, and C that or f32, with a compute type at least as wide";
        return Err(p.reporter.invalid(
            "has no product of these types",
            cure,
            Status::NOT_SUPPORTED,
        ));
    }
    let m_n_k = [size(p, m)?, size(p, n)?, size(p, k)?];
    submit(p, handle, (m_n_k, batch), [a, b, c], ([alpha, beta], sums))
}

/// A vector is a matrix of one column, stored as its transpose, with its step for a leading dimension.
fn gemv(
    p: &mut Process,
    [handle, turn, rows, columns, alpha, a, leading, x, x_step, beta, y, y_step, ..]: Arguments,
) -> Result {
    if (x_step as i32) < 0 || (y_step as i32) < 0 {
        return Err(p
            .reporter
            .unsupported("the program gives cuBLAS a vector with a negative step"));
    }
    let (element, turn) = (element_in_name(p), is_transposed(p, turn)?);
    let [a, x, y] = [(a, leading, turn), (x, x_step, true), (y, y_step, true)].map(
        |(first, leading, is_transposed)| {
            let starts = Starts::Strided { first, stride: 0 };
            size(p, leading).map(|leading| Matrix { starts, element, leading, is_transposed })
        },
    );
    let [m, k] = a?.stored([size(p, rows)?, size(p, columns)?]);
    submit(p, handle, ([m, 1, k], u64::from(k > 0)), [a?, x?, y?], ([alpha, beta], element))
}

fn submit(
    p: &mut Process,
    handle: u64,
    (m_n_k, batch): ([u64; 3], u64),
    a_b_c: [Matrix; 3],
    (factors, element): ([u64; 2], Element),
) -> Result {
    let Library { stream, has_factors_on_device, .. } = *library(p, handle)?;
    let [alpha, beta] = factors.map(|address| match p.program.read(address, element.bytes()) {
        _ if has_factors_on_device => Ok(Factor::OnDevice(address, element)),
        Ok(bytes) => Ok(Factor::Known(element.decode(&bytes)[0])),
        Err(status) => {
            let cure = "pass pointers to the host's values, or call cublasSetPointerMode first";
            Err(p.reporter.invalid("cannot read alpha or beta on the host", cure, status))
        }
    });
    let product = Product { m_n_k, batch, a_b_c, alpha_beta: [alpha?, beta?] };
    for ((matrix, shape), name) in a_b_c.iter().zip(product.shapes()).zip(['A', 'B', 'C']) {
        let ([rows, _], leading) = (matrix.stored(shape), matrix.leading);
        if leading < rows.max(1) {
            return Err(refuse(
                p,
                &format!("gives {name} a leading dimension of {leading}, for columns of {rows}"),
            ));
        }
    }
    let stream = order::stream(p, stream)?;
    match m_n_k[..2].contains(&0) || batch == 0 {
        true => Ok(()),
        false => queue::submit(p, stream, Task::Product(product.into()), Return::AtOnce),
    }
}
