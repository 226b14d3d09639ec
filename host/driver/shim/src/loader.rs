//! The dynamic loader of the C library.

use std::ffi::{c_char, c_int, c_void};

unsafe extern "C" {
    pub fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}
