//! Which lines of the program's own source led to a call.

use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::python;

/// The call itself, and enough of its callers to see through a helper or two.
const FRAMES: usize = 3;

/// Parts of the paths of code that the user did not write.
const LIBRARIES: &[&str] = &[
    "/rustc/",
    "/rustlib/",
    "/registry/src/",
    "/git/checkouts/",
    "/usr/include/",
    "/include/c++/",
    "/include/crt/",
    "/include/cuda",
    "/targets/x86_64-linux/",
    "/tmpxft_",
    ".cudafe1.",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
];

/// The language, and then a line for each frame.
pub fn describe() -> String {
    match python::frames() {
        Some(frames) => format!("python\n{}", own(frames.lines())),
        None => format!("native\n{}", native()),
    }
}

fn own<'a>(frames: impl Iterator<Item = &'a str>) -> String {
    // The C library's paths are relative, and Python's built-in modules have none.
    let is_own = |frame: &&str| {
        frame.starts_with('/') && !LIBRARIES.iter().any(|library| frame.contains(library))
    };
    frames.filter(is_own).take(FRAMES).collect::<Vec<_>>().join("\n")
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, &mut u64) -> c_int,
        hash: &mut u64,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> u64;
}

/// Reading debug information is slow, so it is done once for each chain of return addresses.
fn native() -> String {
    static KNOWN: Mutex<Vec<(u64, String)>> = Mutex::new(Vec::new());
    extern "C" fn mix(frame: *mut c_void, hash: &mut u64) -> c_int {
        // SAFETY: the unwinder has just given this frame.
        let address = unsafe { _Unwind_GetIP(frame) };
        *hash = (hash.rotate_left(23) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        0
    }
    let mut hash = 0;
    // SAFETY: it only hands `hash` on to `mix`.
    unsafe { _Unwind_Backtrace(mix, &mut hash) };
    // In a forked child, the lock may be held by a thread that is gone.
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    let before = PROCESS.load(Ordering::SeqCst);
    if before != process && before != 0 && KNOWN.try_lock().is_err() {
        return String::new();
    }
    PROCESS.store(process, Ordering::SeqCst);
    let Ok(mut known) = KNOWN.lock() else { return String::new() };
    let position =
        known.binary_search_by_key(&hash, |(hash, _)| *hash).unwrap_or_else(|position| {
            let trace = format!("{:#}", Backtrace::force_capture());
            let frames = trace.lines().filter_map(|line| line.trim_start().strip_prefix("at "));
            known.insert(position, (hash, own(frames)));
            position
        });
    known[position].1.clone()
}
