//! Asks the driver questions and prints its answers. `driver.txt` is what an H100 printed.
//!
//! It is a program of its own: `rustc --edition 2024 driver.rs && ./driver`. Each part runs in a
//! new process, since some ruin theirs.

use std::ffi::{CStr, CString, c_char, c_void};
use std::process::Command;

const PTX: &CStr = c".version 8.0
.target sm_75
.address_size 64
.visible .global .u32 counter = 7;
.visible .const .u32 table[4];
.visible .entry fill(.param .u64 out, .param .u32 value) {
    .reg .b32 t, v; .reg .b64 p;
    mov.u32 t, %tid.x; ld.param.u32 v, [value]; add.u32 v, v, t;
    ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p; st.u32 [p], v;
}
.visible .entry count() {
    .reg .b32 v;
    ld.const.u32 v, [table+4]; red.global.add.u32 [counter], v;
}
.visible .entry narrow() .maxntid 64 { ret; }
.visible .entry stop() { trap; }
";

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

fn invoke(name: &str, given: &[u64]) -> u32 {
    type Function = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;
    let name = CString::new(name).unwrap();
    let [a, b, c, d, e, f, g, h, i, j, k] =
        std::array::from_fn(|n| given.get(n).copied().unwrap_or(0));
    // SAFETY: every function of the driver takes integers, and ignores any that are left over.
    let function: Option<Function> =
        unsafe { std::mem::transmute(dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), name.as_ptr())) };
    function.expect("a function of the driver")(a, b, c, d, e, f, g, h, i, j, k)
}

/// Makes a call, and prints it with its status.
macro_rules! ask {
    ($name:ident($($argument:expr),*)) => {{
        let status = invoke(stringify!($name), &[$($argument as u64),*]);
        let arguments: &[&str] = &[$(stringify!($argument)),*];
        println!("{}({}) -> {status}", stringify!($name), arguments.join(", ").replace("& raw", "&raw"));
    }};
}

/// The same for a call that stores a result at its first argument, which it then gives.
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut out = 0_u64;
        ask!($name(&raw mut out $(, $argument)*));
        out
    }};
}

macro_rules! show {
    ($value:expr) => {
        println!("  = {:?}", $value)
    };
}

fn start() -> (u64, u64) {
    let (mut context, mut module) = (0_u64, 0_u64);
    assert_eq!(invoke("cuInit", &[0]), 0);
    assert_eq!(invoke("cuCtxCreate_v2", &[&raw mut context as u64, 0, 0]), 0);
    assert_eq!(invoke("cuModuleLoadData", &[&raw mut module as u64, PTX.as_ptr() as u64]), 0);
    (context, module)
}

fn function(module: u64, name: &CStr) -> u64 {
    let mut function = 0_u64;
    assert_eq!(
        invoke("cuModuleGetFunction", &[&raw mut function as u64, module, name.as_ptr() as u64]),
        0
    );
    function
}

fn fill(module: u64, out: u64, value: u32, stream: u64) {
    let arguments = [&raw const out as u64, &raw const value as u64];
    let fill = function(module, c"fill");
    ask!(cuLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, stream, &raw const arguments, 0));
}

fn peek(address: u64) {
    let mut values = [0_u32; 4];
    ask!(cuMemcpy(&raw mut values, address, 16));
    show!(values);
}

fn devices() {
    get!(cuDeviceGetCount());
    get!(cuMemAlloc_v2(16));
    ask!(cuInit(1));
    ask!(cuInit(0));
    show!(get!(cuDeviceGetCount()));
    show!(get!(cuDeviceGet(0)));
    get!(cuDeviceGet(1));
    ask!(cuDeviceGetCount(0));
    get!(cuDeviceTotalMem_v2(1));
    let limits =
        (1..=16).chain([19, 30, 31, 36, 37, 38, 39, 40, 41, 51, 75, 76, 78, 79, 80, 81, 82, 83]);
    for attribute in limits.chain([87, 89, 90, 91, 97, 99, 106, 111, 115, 120, 0, 9999]) {
        let mut value = 0;
        let status = invoke("cuDeviceGetAttribute", &[&raw mut value as u64, attribute, 0]);
        println!("attribute {attribute} -> {status}, {value}");
    }
    for code in [
        0, 1, 2, 3, 4, 100, 101, 200, 201, 209, 218, 301, 400, 500, 600, 700, 701, 702, 709, 710,
        712, 713, 715, 716, 719, 801, 999, 12345,
    ] {
        for function in ["cuGetErrorName", "cuGetErrorString"] {
            let mut text = std::ptr::null::<c_char>();
            let status = invoke(function, &[code, &raw mut text as u64]);
            // SAFETY: the driver gives a static C string, or null.
            println!(
                "{function}({code}) -> {status}, {:?}",
                (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
            );
        }
    }
    for name in [c"cuMemAlloc", c"cuNothing"] {
        let (mut function, mut missing) = (0_u64, 9);
        ask!(cuGetProcAddress_v2(name.as_ptr(), &raw mut function, 12000, 0, &raw mut missing));
        show!((function != 0, missing));
    }
}

fn contexts() {
    ask!(cuInit(0));
    show!(get!(cuCtxGetCurrent()));
    get!(cuMemAlloc_v2(16));
    get!(cuStreamCreate(0));
    get!(cuCtxPopCurrent_v2());
    get!(cuCtxGetDevice());
    ask!(cuCtxSynchronize());
    ask!(cuDevicePrimaryCtxRelease_v2(0));
    let (mut flags, mut active) = (9, 9);
    ask!(cuDevicePrimaryCtxGetState(0, &raw mut flags, &raw mut active));
    show!((flags, active));
    let primary = get!(cuDevicePrimaryCtxRetain(0));
    show!((get!(cuCtxGetCurrent()), get!(cuDevicePrimaryCtxRetain(0)) == primary));
    ask!(cuDevicePrimaryCtxSetFlags_v2(0, 4));
    ask!(cuDevicePrimaryCtxGetState(0, &raw mut flags, &raw mut active));
    show!((flags, active));
    ask!(cuCtxSetCurrent(primary));
    get!(cuCtxCreate_v2(0, 1));
    let own = get!(cuCtxCreate_v2(1, 0));
    show!((get!(cuCtxGetCurrent()) == own, get!(cuCtxGetFlags())));
    std::thread::spawn(|| show!(get!(cuCtxGetCurrent()))).join().unwrap();
    for limit in [0, 1, 2, 99] {
        show!(get!(cuCtxGetLimit(limit)));
    }
    ask!(cuCtxSetLimit(2, 16 << 20));
    show!(get!(cuCtxGetLimit(2)));
    show!(get!(cuCtxPopCurrent_v2()) == own);
    ask!(cuCtxPushCurrent_v2(own));
    ask!(cuCtxPushCurrent_v2(0));
    ask!(cuCtxDestroy_v2(own));
    ask!(cuCtxDestroy_v2(0));
    show!(get!(cuCtxGetCurrent()) == primary);
    ask!(cuDevicePrimaryCtxRelease_v2(0));
    ask!(cuCtxSynchronize());
    ask!(cuDevicePrimaryCtxRelease_v2(0));
    ask!(cuCtxSynchronize());
    get!(cuMemAlloc_v2(16));
}

fn memory() {
    let (_, module) = start();
    let mut host = [1_u32; 64];
    let host = &raw mut host as u64;
    get!(cuMemAlloc_v2(0));
    get!(cuMemAlloc_v2(1_u64 << 50));
    get!(cuMemAllocHost_v2(0));
    get!(cuMemAllocManaged(0, 1));
    get!(cuMemAllocManaged(16, 0));
    get!(cuMemAllocAsync(0, 0));
    ask!(cuMemAlloc_v2(0, 16));
    let (device, other) = (get!(cuMemAlloc_v2(64)), get!(cuMemAlloc_v2(64)));
    show!(device % 256);
    ask!(cuMemsetD32_v2(device, 5, 16));
    ask!(cuMemsetD16_v2(device + 4, 0x102, 2));
    ask!(cuMemsetD8_v2(device + 8, 0x1ff, 1));
    ask!(cuMemsetD32_v2(device + 2, 0, 1));
    ask!(cuMemsetD8_v2(device, 0, 65));
    ask!(cuMemcpyDtoD_v2(other, device, 64));
    peek(other);
    ask!(cuMemcpyHtoD_v2(device, host, 65));
    ask!(cuMemcpyHtoD_v2(device + 60, host, 8));
    ask!(cuMemcpyDtoH_v2(host, device, 65));
    ask!(cuMemcpyHtoD_v2(0, host, 4));
    ask!(cuMemcpyHtoD_v2(device, 0, 4));
    ask!(cuMemcpyHtoD_v2(0, 0, 0));
    ask!(cuMemcpyDtoD_v2(device, host, 4));
    let mut bytes = 0_u64;
    show!((get!(cuMemGetAddressRange_v2(&raw mut bytes, device + 8)) == device, bytes));
    get!(cuMemGetAddressRange_v2(&raw mut bytes, host));

    let (pinned, managed) = (get!(cuMemHostAlloc(64, 2)), get!(cuMemAllocManaged(64, 1)));
    let pooled = get!(cuMemAllocAsync(64, 0));
    show!((
        get!(cuMemHostGetDevicePointer_v2(pinned, 0)) == pinned,
        get!(cuMemHostGetFlags(pinned))
    ));
    get!(cuMemHostGetDevicePointer_v2(host, 0));
    ask!(cuMemHostUnregister(host));
    ask!(cuMemHostRegister_v2(host, 256, 0));
    ask!(cuMemHostRegister_v2(host, 256, 0));
    for address in [device, pinned, managed, pooled, host] {
        fill(module, address, 10, 0);
        ask!(cuCtxSynchronize());
        peek(address);
        show!((get!(cuPointerGetAttribute(2, address)), get!(cuPointerGetAttribute(8, address))));
        show!((
            get!(cuPointerGetAttribute(3, address + 4)) == address + 4,
            get!(cuPointerGetAttribute(4, address)) == address
        ));
    }
    ask!(cuMemHostUnregister(host));
    get!(cuPointerGetAttribute(2, host));
    ask!(cuMemPrefetchAsync(managed, 64, 0, 0));
    ask!(cuMemPrefetchAsync(device, 64, 0, 0));

    let mut pitch = 0_u64;
    get!(cuMemAllocPitch_v2(&raw mut pitch, 100, 3, 3));
    let rows = get!(cuMemAllocPitch_v2(&raw mut pitch, 100, 3, 4));
    show!(pitch);
    ask!(cuMemsetD2D32_v2(rows, pitch, 9, 25, 3));
    let mut copy = [0, 0, 2, 0, device, 0, 8, 4, 1, 2, 0, rows, 0, pitch, 8, 2];
    ask!(cuMemcpy2DUnaligned_v2(&raw const copy));
    peek(rows + 2 * pitch);
    copy[14] = 12;
    ask!(cuMemcpy2DUnaligned_v2(&raw const copy));

    ask!(cuMemFree_v2(0));
    ask!(cuMemFree_v2(device + 4));
    ask!(cuMemFree_v2(host));
    ask!(cuMemFreeHost(device));
    ask!(cuMemFree_v2(device));
    ask!(cuMemFree_v2(device));
    ask!(cuMemcpyHtoD_v2(device, host, 4));
    ask!(cuMemFreeAsync(pooled, 0));
    ask!(cuMemFree_v2(managed));
    ask!(cuMemFreeHost(pinned));
    ask!(cuMemFreeHost(pinned));
}

fn streams() {
    let (_, module) = start();
    get!(cuStreamCreate(8));
    let (first, second) = (get!(cuStreamCreate(1)), get!(cuStreamCreateWithPriority(0, -99_i64)));
    let (mut least, mut greatest) = (9, 9);
    ask!(cuCtxGetStreamPriorityRange(&raw mut least, &raw mut greatest));
    show!((least, greatest));
    ask!(cuStreamGetFlags(first, &raw mut least));
    ask!(cuStreamGetPriority(second, &raw mut greatest));
    show!((least, greatest));
    get!(cuEventCreate(64));
    let (start, end, untimed) =
        (get!(cuEventCreate(0)), get!(cuEventCreate(1)), get!(cuEventCreate(2)));
    ask!(cuEventQuery(start));
    ask!(cuStreamWaitEvent(second, start, 0));
    get!(cuEventElapsedTime(start, end));
    let (device, pinned) = (get!(cuMemAlloc_v2(16)), get!(cuMemAllocHost_v2(16)));
    ask!(cuEventRecord(start, first));
    fill(module, device, 20, first);
    ask!(cuEventRecord(end, first));
    ask!(cuEventRecord(untimed, first));
    ask!(cuStreamWaitEvent(second, untimed, 0));
    ask!(cuMemcpyDtoHAsync_v2(pinned, device, 16, second));
    extern "C" fn double(value: &mut u32) {
        *value *= 2;
    }
    ask!(cuLaunchHostFunc(second, double as *const (), pinned));
    ask!(cuStreamSynchronize(second));
    ask!(cuStreamQuery(second));
    peek(pinned);
    show!(f32::from_bits(get!(cuEventElapsedTime(start, end)) as u32) > 0.0);
    get!(cuEventElapsedTime(start, untimed));
    ask!(cuStreamSynchronize(2));
    ask!(cuEventRecord(0, first));
    ask!(cuEventDestroy_v2(start));
    ask!(cuEventDestroy_v2(0));
    ask!(cuStreamDestroy_v2(first));
    ask!(cuStreamDestroy_v2(0));
}

fn modules() {
    let (_, module) = start();
    get!(cuModuleLoadData(c"no PTX at all".as_ptr()));
    get!(cuModuleLoadData(c".version 8.0\n.target sm_75\n.entry k( {".as_ptr()));
    get!(cuModuleLoadData(0));
    get!(cuModuleLoad(c"absent.ptx".as_ptr()));
    get!(cuModuleGetFunction(module, c"absent".as_ptr()));
    let mut bytes = 0_u64;
    get!(cuModuleGetGlobal_v2(&raw mut bytes, module, c"absent".as_ptr()));
    let counter = get!(cuModuleGetGlobal_v2(&raw mut bytes, module, c"counter".as_ptr()));
    let table = get!(cuModuleGetGlobal_v2(&raw mut bytes, module, c"table".as_ptr()));
    show!(bytes);
    ask!(cuMemsetD32_v2(table, 3, 4));
    let count = function(module, c"count");
    ask!(cuLaunchKernel(count, 2, 1, 1, 5, 1, 1, 0, 0, 0, 0));
    show!(get!(cuMemcpyDtoH_v2(counter, 4)));
    ask!(cuMemFree_v2(counter));
    ask!(cuModuleUnload(module));

    let (mut link, mut image) = (0_u64, 0_u64);
    ask!(cuLinkCreate_v2(0, 0, 0, &raw mut link));
    let caller = c".version 8.0\n.target sm_75\n.address_size 64\n.extern .global .u32 counter;
        .visible .entry bump() { red.global.add.u32 [counter], 100; }";
    for part in [PTX, caller] {
        ask!(cuLinkAddData_v2(
            link,
            1,
            part.as_ptr(),
            part.count_bytes() + 1,
            c"part".as_ptr(),
            0,
            0,
            0
        ));
    }
    ask!(cuLinkComplete(link, &raw mut image, &raw mut bytes));
    let library = get!(cuLibraryLoadData(image, 0, 0, 0, 0, 0, 0));
    let bump = get!(cuLibraryGetKernel(library, c"bump".as_ptr()));
    ask!(cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    let counter = get!(cuLibraryGetGlobal(0, library, c"counter".as_ptr()));
    show!(get!(cuMemcpyDtoH_v2(counter, 4)));
    ask!(cuLibraryUnload(library));
    ask!(cuLinkDestroy(link));
}

fn launches() {
    let (_, module) = start();
    let (fill, narrow) = (function(module, c"fill"), function(module, c"narrow"));
    for attribute in [0, 1, 5, 6, 8, 9, 99] {
        show!(get!(cuFuncGetAttribute(attribute, narrow)) as i32);
    }
    ask!(cuLaunchKernel(narrow, 0, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    ask!(cuLaunchKernel(narrow, 1, 65536, 1, 1, 1, 1, 0, 0, 0, 0));
    ask!(cuLaunchKernel(narrow, 1, 1, 1, 65, 1, 1, 0, 0, 0, 0));
    ask!(cuLaunchKernel(narrow, 1, 1, 1, 1025, 1, 1, 0, 0, 0, 0));
    ask!(cuLaunchKernel(narrow, 1, 1, 1, 1, 1, 1, 49153, 0, 0, 0));
    ask!(cuFuncSetAttribute(narrow, 8, 300_000));
    ask!(cuFuncSetAttribute(narrow, 8, 100_000));
    ask!(cuLaunchKernel(narrow, 1, 1, 1, 1, 1, 1, 100_000, 0, 0, 0));
    ask!(cuLaunchKernel(0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    ask!(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    let out = get!(cuMemAlloc_v2(16));
    let packed = [out, 30, 0];
    for size in [8_u64, 12, 16, 24] {
        show!(size);
        let extra = [1, &raw const packed as u64, 2, &raw const size as u64, 0];
        ask!(cuLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, 0, 0, &raw const extra));
    }
    peek(out);
    let (described, arguments) = (
        [1, 1, 1, 2, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0_u32],
        [&raw const out as u64, &raw const packed[2] as u64],
    );
    ask!(cuLaunchKernelEx(&raw const described, fill, &raw const arguments, 0));
    peek(out);
    for (threads, shared) in
        [(32, 0), (96, 0), (256, 0), (1024, 0), (128, 20_000), (128, 60_000), (2048, 0), (0, 0)]
    {
        show!((
            threads,
            shared,
            get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(fill, threads, shared))
        ));
    }
    for (function, limit) in [(fill, 0), (fill, 200), (narrow, 0)] {
        let mut block = 0;
        show!((
            get!(cuOccupancyMaxPotentialBlockSize(&raw mut block, function, 0, 0, limit)),
            block
        ));
    }
}

/// After a kernel has died.
fn sticky(context: u64, memory: u64) {
    ask!(cuCtxSynchronize());
    ask!(cuCtxSynchronize());
    ask!(cuStreamSynchronize(0));
    get!(cuMemAlloc_v2(16));
    get!(cuMemcpyDtoH_v2(memory, 4));
    get!(cuStreamCreate(0));
    get!(cuModuleLoadData(PTX.as_ptr()));
    ask!(cuMemFree_v2(memory));
    get!(cuDeviceGetCount());
    show!(get!(cuCtxGetCurrent()) == context);
    ask!(cuCtxDestroy_v2(context));
}

fn stray(offset: fn(u64) -> u64) {
    let (context, module) = start();
    let memory = get!(cuMemAlloc_v2(64));
    fill(module, offset(memory), 0, 0);
    sticky(context, memory);
}

fn trap() {
    let (context, module) = start();
    let (memory, stop) = (get!(cuMemAlloc_v2(64)), function(module, c"stop"));
    ask!(cuLaunchKernel(stop, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0));
    sticky(context, memory);
}

const PARTS: &[(&str, fn())] = &[
    ("devices", devices),
    ("contexts", contexts),
    ("memory", memory),
    ("streams", streams),
    ("modules", modules),
    ("launches", launches),
    ("null pointer", || stray(|_| 0)),
    ("far overrun", || stray(|memory| memory + (1 << 36))),
    ("short overrun", || stray(|memory| memory + 56)),
    ("misaligned", || stray(|memory| memory + 2)),
    ("trap", trap),
];

fn main() {
    if let Some(wanted) = std::env::args().nth(1) {
        return PARTS.iter().find(|(name, _)| *name == wanted).expect("a part").1();
    }
    for (name, _) in PARTS {
        println!("# {name}");
        let status = Command::new(std::env::current_exe().unwrap()).arg(name).status().unwrap();
        println!("{status}");
    }
}
