//! The dynamic loader of the C library.

use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The handle of a library, if the process has loaded it.
pub fn loaded(library: &CStr) -> Option<*mut c_void> {
    const LAZY_AND_ALREADY_LOADED: c_int = 1 | 4;
    // SAFETY: opening a library that is loaded runs no code.
    Some(unsafe { dlopen(library.as_ptr(), LAZY_AND_ALREADY_LOADED) }).filter(|it| !it.is_null())
}
