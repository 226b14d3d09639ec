//! Starting up, versions and errors.

use super::Table;
use crate::state::Process;
use crate::status::{Result, Status, Words, require};
use crate::wire::{self, VERSION};

/// The table that NVIDIA's runtime asks for first. NVRTC asks for others, and does without.
const RUNTIME_TABLE: u64 = 0x4ae7_f45b_6cfb_d56b;
const STATIC_RUNTIME: &str = "the program has NVIDIA's own libcudart linked in, which works only with \
    NVIDIA's driver. Build it under `warplab exec`, or with `nvcc -cudart shared`; \
    in CMake, set CMAKE_CUDA_RUNTIME_LIBRARY to Shared";

pub const FUNCTIONS: Table = &[
    ("cuInit", |p, [flags, ..]| require(flags as u32 == 0).and_then(|()| initialise(p))),
    ("cuDriverGetVersion cudaDriverGetVersion cudaRuntimeGetVersion", |p, [out, ..]| {
        p.program.put_int(out, VERSION)
    }),
    ("cuGetExportTable", |p, [_, id, ..]| match p.program.words(id)? {
        [RUNTIME_TABLE] if !is_a_builds_probe(p) => Err(p.reporter.unsupported(STATIC_RUNTIME)),
        _ => {
            p.reporter.is_explained = true;
            Err(Status::NOT_SUPPORTED)
        }
    }),
    ("cuGetErrorName", |p, [code, out, ..]| put_words(p, code, out, |words| words.driver_name)),
    ("cuGetErrorString", |p, [code, out, ..]| {
        put_words(p, code, out, |words| words.driver_name.and(Some(words.description.into())))
    }),
    ("cudaGetErrorName", |p, [code, ..]| return_words(p, code, |words| words.runtime_name)),
    ("cudaGetErrorString", |p, [code, ..]| {
        return_words(p, code, |words| words.runtime_name.and(Some(words.description.into())))
    }),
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

/// The driver's first call, or any of the runtime's.
pub fn initialise(p: &mut Process) -> Result {
    if p.contexts.is_forked && !p.reporter.site.is_tidying_up() {
        let deed = "is called in a child that was forked after CUDA had started";
        let cure =
            "fork before the first CUDA call, or start the child afresh, as Python's `spawn` does";
        return Err(p.reporter.invalid(deed, cure, Status::NOT_INITIALIZED));
    } else if !p.contexts.is_initialised && !p.contexts.is_forked {
        let visible = p.program.ask(wire::VARIABLE, &[], b"CUDA_VISIBLE_DEVICES");
        let is_ours = |first: &[u8]| first.trim_ascii() == b"0" || first.starts_with(b"GPU-");
        if visible.is_ok_and(|it| !it.bytes.split(|&byte| byte == b',').take(1).all(is_ours)) {
            return Err(Status::NO_DEVICE);
        }
        p.contexts.is_initialised = true;
    }
    Ok(())
}

/// CMake and `nvcc -arch=native` ask which GPU there is, and do without an answer.
fn is_a_builds_probe(p: &Process) -> bool {
    let program = std::fs::read_link(p.executable()).unwrap_or_default();
    program.iter().any(|part| part == "CMakeFiles" || part == "__nvcc_device_query")
}

fn put_words(p: &mut Process, code: u64, out: u64, choose: fn(Words) -> Option<String>) -> Result {
    let words = Status(code as u32).words().and_then(choose);
    let address = words.map_or(Ok(0), |text| p.program.keep(&text))?;
    p.program.put(out, address)?;
    require(address != 0)
}

fn return_words(p: &mut Process, code: u64, choose: fn(Words) -> Option<String>) -> Result {
    let text =
        Status(code as u32).words().and_then(choose).unwrap_or("unrecognized error code".into());
    p.call.value = Some(p.program.keep(&text)?);
    Ok(())
}

fn return_error(p: &mut Process, last: Option<Status>) -> Result {
    p.call.value = last.map(|status| status.0.into());
    Ok(())
}
