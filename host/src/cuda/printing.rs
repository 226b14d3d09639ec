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
    fn fclose(stream: *mut c_void) -> c_int;
    fn free(memory: *mut c_void);
}

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub fn is_used_by(ptx: &str) -> bool {
    ptx.contains("vprintf")
}

/// Returns the result of `launch_and_wait`, and what the device printed meanwhile.
pub fn capture<T>(launch_and_wait: impl FnOnce() -> T) -> Result<(T, String)> {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // On the heap and freed by hand, so that the stream stays valid even if the closure unwinds.
    let place = Box::into_raw(Box::new((ptr::null_mut::<c_char>(), 0usize)));
    // SAFETY: glibc lets a program assign to `stdout`, and the lock keeps our threads apart. The
    // stream writes to `place` until it is closed, and then leaves there a buffer that is ours.
    unsafe {
        let stream = open_memstream(&raw mut (*place).0, &raw mut (*place).1);
        if stream.is_null() {
            let cause = io::Error::last_os_error().to_string();
            return Err(Error::Driver { action: "collect printed text", cause });
        }
        let real = ptr::replace(&raw mut stdout, stream);
        let result = launch_and_wait();
        stdout = real;
        fclose(stream);
        let (text, len) = *Box::from_raw(place);
        let printed = String::from_utf8_lossy(slice::from_raw_parts(text.cast(), len)).into_owned();
        free(text.cast());
        Ok((result, printed))
    }
}

#[cfg(test)]
mod tests {
    unsafe extern "C" {
        fn puts(line: *const super::c_char) -> super::c_int;
    }

    #[test]
    fn what_c_prints_is_caught() {
        // SAFETY: the argument is a C string.
        let (_, printed) = super::capture(|| unsafe { puts(c"thread 3".as_ptr()) }).unwrap();
        assert_eq!(printed, "thread 3\n");
    }
}
