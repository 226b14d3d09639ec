//! Makes NVRTC keep what the simulator needs, however the program has found it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use crate::loader::{Strings, dlsym};

pub const COMPILE: &CStr = c"nvrtcCompileProgram";

/// The address of that function in a library which the program has opened itself.
static ORIGINAL: OnceLock<usize> = OnceLock::new();

/// `dlsym`, for that function. Should the program open a second NVRTC, it gets that as it is.
pub unsafe extern "C" fn look_up(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the program's arguments for `dlsym`.
    let found = unsafe { dlsym(library, name) };
    let is_first = !found.is_null() && *ORIGINAL.get_or_init(|| found as usize) == found as usize;
    if is_first { compile as _ } else { found }
}

unsafe extern "C" fn compile(program: usize, count: i32, options: Strings) -> i32 {
    type Compile = extern "C" fn(usize, usize, usize) -> i32;
    // SAFETY: NVRTC declares it so, and the options are the program's.
    unsafe {
        let [count, options] = with_lines(count, options);
        std::mem::transmute::<usize, Compile>(*ORIGINAL.wait())(program, count, options)
    }
}

/// NVRTC's options, and their number. With line information, even a cubin keeps its PTX.
pub unsafe fn with_lines(count: i32, options: Strings) -> [usize; 2] {
    // SAFETY: the caller gives so many C strings.
    let mut all: Vec<_> = (0..count as isize).map(|at| unsafe { *options.offset(at) }).collect();
    let has_lines = all.iter().any(|&option| {
        // SAFETY: as above.
        let option = unsafe { CStr::from_ptr(option) };
        [c"-lineinfo", c"--generate-line-info", c"-G", c"--device-debug"].contains(&option)
    });
    all.extend((!has_lines).then_some(c"-lineinfo".as_ptr()));
    [all.len(), all.leak().as_ptr() as usize]
}
