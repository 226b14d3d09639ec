//! Catching what kernels print.
//!
//! The driver writes it to C's `stdout` while it waits for a kernel. Pointing that variable at a
//! stream in memory catches it, and leaves Rust's own output, which bypasses C, alone.

use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};
use std::{io, ptr, slice};

use crate::error::{Error, Result};

unsafe extern "C" {
    static mut stdout: *mut c_void;
    fn open_memstream(text: *mut *mut c_char, len: *mut usize) -> *mut c_void;
    fn fflush(stream: *mut c_void) -> c_int;
    fn rewind(stream: *mut c_void);
}

/// Held by whoever uses the three variables below.
static TURN: Mutex<()> = Mutex::new(());
/// Never closed: a profiler that started during a launch may have kept what was `stdout` then.
static mut STREAM: *mut c_void = ptr::null_mut();
static mut TEXT: *mut c_char = ptr::null_mut();
static mut LEN: usize = 0;

/// Returns the result of `launch_and_wait`, and what the device printed meanwhile.
pub fn capture<T>(launch_and_wait: impl FnOnce() -> T) -> Result<(T, String)> {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: glibc lets a program assign to `stdout`, and the lock keeps our threads apart.
    // After a flush, the stream has left the address and length of its contents in TEXT and LEN.
    unsafe {
        if STREAM.is_null() {
            STREAM = open_memstream(&raw mut TEXT, &raw mut LEN);
        }
        if STREAM.is_null() {
            let cause = io::Error::last_os_error().to_string();
            return Err(Error::Driver { action: "collect printed text", cause });
        }
        rewind(STREAM);
        let real = ptr::replace(&raw mut stdout, STREAM);
        let result = launch_and_wait();
        stdout = real;
        fflush(STREAM);
        Ok((result, String::from_utf8_lossy(slice::from_raw_parts(TEXT.cast(), LEN)).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    unsafe extern "C" {
        fn puts(line: *const super::c_char) -> super::c_int;
    }

    #[test]
    fn what_c_prints_is_caught_once() {
        for (line, expected) in [(c"thread 3 of 4", "thread 3 of 4\n"), (c"done", "done\n")] {
            // SAFETY: the argument is a C string.
            let (_, printed) = super::capture(|| unsafe { puts(line.as_ptr()) }).unwrap();
            assert_eq!(printed, expected);
        }
        assert_eq!(super::capture(|| ()).unwrap().1, "");
    }
}
