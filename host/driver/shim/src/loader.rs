//! The dynamic loader of the C library.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

/// A list of C strings.
pub type Strings = *const *const c_char;
type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// In place of a library: those that come after the caller's own.
pub const NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);

unsafe extern "C" {
    fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    fn dlvsym(library: *mut c_void, name: *const c_char, version: *const c_char) -> Option<Dlsym>;
}

/// The C library's, which this library's own hides.
pub fn true_dlsym() -> Dlsym {
    static FOUND: OnceLock<Dlsym> = OnceLock::new();
    // SAFETY: two C strings. The first is the name of a function of that type.
    let find = || unsafe { dlvsym(ptr::null_mut(), c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
    *FOUND.get_or_init(|| find().expect("every glibc for x86-64 has this version"))
}

/// # Safety
/// The library is a handle, `NEXT` or null, and the name is a C string.
pub unsafe fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: as the caller promises.
    unsafe { true_dlsym()(library, name) }
}

/// The handle of a library, if the process has loaded it.
pub fn loaded(library: &CStr) -> Option<*mut c_void> {
    const LAZY_AND_ALREADY_LOADED: c_int = 1 | 4;
    // SAFETY: opening a library that is loaded runs no code.
    Some(unsafe { dlopen(library.as_ptr(), LAZY_AND_ALREADY_LOADED) }).filter(|it| !it.is_null())
}
