//! Starting up, versions and errors.

use super::Table;
use crate::state::Process;
use crate::status::{Result, Status, Words, require};

const VERSION: u32 = 13_000;

/// The table that NVIDIA's runtime asks for first. NVRTC asks for others, and does without.
const RUNTIME_TABLE: u64 = 0x4ae7_f45b_6cfb_d56b;
const STATIC_RUNTIME: &str = "the program has NVIDIA's own libcudart linked in, which works only with \
    NVIDIA's driver. Build it under `warplab exec`, or with `nvcc -cudart shared`; \
    in CMake, set CMAKE_CUDA_RUNTIME_LIBRARY to Shared";

pub const FUNCTIONS: Table = &[
    ("cuInit", |p, [flags, ..]| {
        require(flags as u32 == 0)?;
        p.contexts.is_initialised = true;
        Ok(())
    }),
    ("cuDriverGetVersion cudaDriverGetVersion cudaRuntimeGetVersion", |p, [out, ..]| {
        p.program.put_int(out, VERSION)
    }),
    ("cuGetExportTable", |p, [_, id, ..]| match p.program.words(id)? {
        [RUNTIME_TABLE] => Err(p.reporter.unsupported(STATIC_RUNTIME)),
        _ => Err(Status::NOT_SUPPORTED),
    }),
    ("cuGetErrorName", |p, [code, out, ..]| put_words(p, code, out, |words| words.driver_name)),
    ("cuGetErrorString", |p, [code, out, ..]| {
        put_words(p, code, out, |words| words.description.into())
    }),
    ("cudaGetErrorName", |p, [code, ..]| return_words(p, code, |words| words.runtime_name)),
    ("cudaGetErrorString", |p, [code, ..]| return_words(p, code, |words| words.description.into())),
    ("cudaGetLastError", |p, _| {
        let last = p.runtime_thread().last_error.take();
        return_error(p, last)
    }),
    ("cudaPeekAtLastError", |p, _| {
        let last = p.runtime_thread().last_error;
        return_error(p, last)
    }),
    // There is no profiler to tell.
    ("cuProfilerStart cuProfilerStop cudaProfilerStart cudaProfilerStop", |_, _| Ok(())),
];

fn put_words(p: &mut Process, code: u64, out: u64, choose: fn(Words) -> String) -> Result {
    let words = Status(code as u32).words().map(choose);
    let address = words.map_or(Ok(0), |text| p.program.keep(&text))?;
    p.program.put(out, address)?;
    require(address != 0)
}

fn return_words(p: &mut Process, code: u64, choose: fn(Words) -> String) -> Result {
    let text = Status(code as u32).words().map_or("unrecognized error code".into(), choose);
    p.call.value = Some(p.program.keep(&text)?);
    Ok(())
}

fn return_error(p: &mut Process, last: Option<Status>) -> Result {
    p.call.value = last.map(|status| status.0.into());
    Ok(())
}
