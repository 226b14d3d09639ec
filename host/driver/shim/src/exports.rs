//! Every function of the two libraries. Some clients look them all up before they use any.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::loader::{dlsym, loaded};
use crate::{connection, stepping, wire};

// Each name in `names.txt` is two instructions, which note the name and jump to a common tail. That
// stores the six arguments that came in registers. Any others are on the stack already.
std::arch::global_asm!(
    ".macro export names:vararg",
    ".irp name, \\names",
    ".pushsection .rodata",
    "2: .asciz \"\\name\"",
    ".popsection",
    ".globl \\name",
    ".type \\name, @function",
    "\\name: lea r11, [rip + 2b]",
    "jmp 3f",
    ".endr",
    ".endm",
    include_str!("names.txt"),
    // Not CUDA's. By this, warplab tells its own library from a GPU's.
    "export cuIsWarplab",
    "3: .cfi_startproc",
    ".irp register, r9, r8, rcx, rdx, rsi, rdi, r11",
    "push \\register",
    ".cfi_adjust_cfa_offset 8",
    ".endr",
    "mov rdi, rsp",
    "call {enter}",
    "add rsp, 56",
    ".cfi_adjust_cfa_offset -56",
    "ret",
    ".cfi_endproc",
    enter = sym enter,
);

/// The stack as the common tail leaves it.
#[repr(C)]
struct Frame {
    name: *const c_char,
    in_registers: [u64; 6],
    return_address: u64,
    /// For a function with fewer arguments, whatever its caller keeps there.
    on_stack: [u64; wire::ARGUMENTS - 6],
}

unsafe extern "C" fn enter(frame: *const Frame) -> u64 {
    stepping::stop();
    // SAFETY: the frame lies within the stack, which always goes on past the caller's own frame,
    // and its name is one of the strings above.
    let (frame, name) = unsafe { (frame.read_volatile(), CStr::from_ptr((*frame).name)) };
    let arguments = [&frame.in_registers[..], &frame.on_stack].concat();
    let name = name.to_string_lossy();
    let [symbol, out, third, fourth, fifth, ..] = frame.in_registers;
    let request = match name.trim_end_matches("_ptsz") {
        "cuGetProcAddress" => Some((third, fourth, 0)),
        "cuGetProcAddress_v2" | "cudaGetDriverEntryPointByVersion" => Some((third, fourth, fifth)),
        "cudaGetDriverEntryPoint" => Some((wire::VERSION.into(), third, fourth)),
        // Destructors that run later may still use the module, and a forked child has no say.
        "__cudaUnregisterFatBinary" => return 0,
        _ => None,
    };
    if let Some((version, flags, status)) = request {
        // SAFETY: the program passes what the function's documentation asks of it.
        return unsafe { look_up(symbol as _, out as _, version as _, flags, status as _) };
    }
    const NO_DEVICE: u64 = 100;
    let Some((value, watched)) = connection::exchange(wire::CALL, &name, &arguments) else {
        return match &*name {
            "cudaGetErrorName" | "cudaGetErrorString" => c"warplab exec has ended".as_ptr() as u64,
            _ => NO_DEVICE,
        };
    };
    stepping::start(&watched);
    value
}

/// The functions whose arguments changed after CUDA 11.0, and the release in which each did. Any
/// other name stands for its `_v2`, if it has one.
const REVISIONS: &[(&str, &[(c_int, &str)])] = &[
    ("cuCtxCreate", &[(12050, "_v4"), (11040, "_v3"), (0, "_v2")]),
    ("cuCtxGetDevice", &[(13000, "_v2")]),
    ("cuCtxSynchronize", &[(13000, "_v2")]),
    ("cuGetProcAddress", &[(12000, "_v2")]),
    ("cuGraphAddDependencies", &[(12030, "_v2")]),
    ("cuGraphAddKernelNode", &[(12000, "_v2")]),
    ("cuGraphAddNode", &[(12030, "_v2")]),
    ("cuGraphExecUpdate", &[(12000, "_v2")]),
    ("cuGraphGetEdges", &[(12030, "_v2")]),
    ("cuGraphKernelNodeGetParams", &[(12000, "_v2")]),
    ("cuGraphNodeGetDependencies", &[(12030, "_v2")]),
    ("cuGraphNodeGetDependentNodes", &[(12030, "_v2")]),
    ("cuGraphRemoveDependencies", &[(12030, "_v2")]),
    ("cuStreamGetCaptureInfo", &[(12030, "_v3"), (11030, "_v2")]),
    ("cuStreamUpdateCaptureDependencies", &[(12030, "_v2")]),
    ("cuStreamGetCtx", &[(12050, "_v2")]),
];

/// `cuGetProcAddress`
unsafe fn look_up(
    symbol: *const c_char,
    out: *mut *mut c_void,
    version: c_int,
    flags: u64,
    status: *mut c_int,
) -> u64 {
    const INVALID_VALUE: u64 = 1;
    const NOT_FOUND: u64 = 500;
    const PER_THREAD_STREAM: u64 = 2;
    if symbol.is_null() || out.is_null() || version > wire::VERSION as c_int {
        return INVALID_VALUE;
    }
    // SAFETY: the caller gives a C string.
    let symbol = unsafe { CStr::from_ptr(symbol) }.to_string_lossy();
    let this = loaded(c"libcuda.so.1").unwrap_or_default();
    let revision = match REVISIONS.iter().find(|(name, _)| *name == symbol) {
        Some((_, list)) => list.iter().find(|(since, _)| version >= *since).map_or("", |it| it.1),
        None => "_v2",
    };
    let streams: &[_] =
        if flags & PER_THREAD_STREAM != 0 { &["_ptsz", "_ptds", ""] } else { &[""] };
    let mut found = std::ptr::null_mut::<c_void>();
    for ending in [revision, ""].iter().flat_map(|v| streams.iter().map(move |s| [*v, s].concat()))
    {
        if let (true, Ok(name)) = (found.is_null(), CString::new(format!("{symbol}{ending}"))) {
            // SAFETY: a library's handle and a C string.
            found = unsafe { dlsym(this, name.as_ptr()) };
        }
    }
    // SAFETY: the caller gives room for each result, or null for the status.
    unsafe {
        out.write(found);
        if !status.is_null() {
            status.write(found.is_null().into());
        }
    }
    if found.is_null() && version < 12000 && status.is_null() { NOT_FOUND } else { 0 }
}
