//! In a Python program, the lines that matter are the interpreter's frames and not the machine's.

use std::ffi::{CStr, c_void};
use std::fmt::Write;

use crate::loader::dlsym;

/// Calls a function of the interpreter, if this process has one.
///
/// # Safety
/// The function takes at most these two words, and they are valid for it.
unsafe fn call(name: &CStr, first: usize, second: usize) -> Option<usize> {
    type Function = Option<extern "C" fn(usize, usize) -> usize>;
    // SAFETY: a null library means the whole process, and a null function is None.
    let function = unsafe {
        std::mem::transmute::<*mut c_void, Function>(dlsym(std::ptr::null_mut(), name.as_ptr()))
    };
    Some(function?(first, second))
}

/// A `file:line:0` for each, from the innermost. None if this is not one of Python's threads.
pub fn frames() -> Option<String> {
    let mut frames = String::new();
    // SAFETY: each function is used as Python's C API documents it. The interpreter is running, its
    // lock is held while objects are touched, and each new reference is given up once.
    unsafe {
        if call(c"Py_IsInitialized", 0, 0)? as i32 == 0 {
            return Some(frames);
        }
        let thread = call(c"PyGILState_GetThisThreadState", 0, 0).filter(|&state| state != 0)?;
        let lock = call(c"PyGILState_Ensure", 0, 0)?;
        let mut frame = call(c"PyThreadState_GetFrame", thread, 0).unwrap_or(0);
        while frame != 0 {
            let code = call(c"PyFrame_GetCode", frame, 0)?;
            let file = call(c"PyObject_GetAttrString", code, c"co_filename".as_ptr() as usize)?;
            match call(c"PyUnicode_AsUTF8", file, 0)? {
                0 => _ = call(c"PyErr_Clear", 0, 0),
                path => {
                    let line = call(c"PyFrame_GetLineNumber", frame, 0)? as i32;
                    let _ = writeln!(
                        frames,
                        "{}:{line}:0",
                        CStr::from_ptr(path as _).to_string_lossy()
                    );
                }
            }
            let outer = call(c"PyFrame_GetBack", frame, 0)?;
            for object in [file, code, frame] {
                call(c"Py_DecRef", object, 0);
            }
            frame = outer;
        }
        call(c"PyGILState_Release", lock, 0);
    }
    Some(frames)
}
