//! Writes the libraries out, and tells the program and its compilers where they are.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SHIM: &[u8] = include_bytes!(concat!(std::env!("OUT_DIR"), "/libcuda.so.1"));
const PYTHON: &[u8] = include_bytes!("sitecustomize.py");
const NAME: &str = "libcuda.so.1";
const OTHER_NAMES: &[&str] = &[
    "libcuda.so",
    "libcudart.so.12",
    "libcudart.so.13",
    "libcublas.so",
    "libcublas.so.12",
    "libcublas.so.13",
    "libcublasLt.so",
    "libcublasLt.so.12",
    "libcublasLt.so.13",
];

/// Returns a folder that looks enough like a CUDA toolkit. It is the same from run to run if it can
/// be, because cargo builds cust afresh for each new one.
pub fn install(fallback: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(SHIM);
    hasher.write(PYTHON);
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let lasting = cache.map(|cache| cache.join(format!("warplab/driver-{:016x}", hasher.finish())));
    // A search path cannot hold these characters.
    let is_usable =
        |path: &PathBuf| path.is_absolute() && !path.to_string_lossy().contains([':', ';', ' ']);
    match lasting.filter(|folder| is_usable(folder) && fill(folder).is_ok()) {
        Some(folder) => Ok(folder),
        None => fill(fallback).map(|()| fallback.to_owned()),
    }
}

/// Several may do this at once.
fn fill(toolkit: &Path) -> io::Result<()> {
    for (folder, name, contents) in [("lib64", NAME, SHIM), ("python", "sitecustomize.py", PYTHON)]
    {
        let folder = toolkit.join(folder);
        fs::create_dir_all(&folder)?;
        if !fs::read(folder.join(name)).is_ok_and(|bytes| bytes == contents) {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(contents)?;
            // The program may change its user.
            file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
            file.persist(folder.join(name))?;
        }
    }
    OTHER_NAMES.iter().try_for_each(|name| match symlink(NAME, toolkit.join("lib64").join(name)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    })
}

pub fn prepare(command: &mut Command, toolkit: &Path) {
    let libraries = toolkit.join("lib64");
    let mut prepend = |variable: &str, value: &OsStr, separator: &str| {
        let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
        let parts: Vec<OsString> = [value.to_owned()].into_iter().chain(rest).collect();
        command.env(variable, parts.join(OsStr::new(separator)));
    };
    prepend("LD_LIBRARY_PATH", libraries.as_ref(), ":");
    prepend("LIBRARY_PATH", libraries.as_ref(), ":");
    prepend("PYTHONPATH", toolkit.join("python").as_ref(), ":");
    // `nvcc -run`, CMake and conda put NVIDIA's libcudart ahead of any search path. It may load, so
    // long as the functions are found here first.
    if !libraries.to_string_lossy().contains(' ') {
        prepend("LD_PRELOAD", libraries.join(NAME).as_ref(), ":");
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref(), ":");
    }
    // The shim may close a page of thread-local variables. Linux kills a program whose `rseq` area,
    // which lies beside them, it cannot write.
    prepend("GLIBC_TUNABLES", "glibc.pthread.rseq=0".as_ref(), ":");
    // NVIDIA's static runtime cannot be replaced. The other two give reports their lines.
    prepend("NVCC_APPEND_FLAGS", "-cudart shared -lineinfo -g".as_ref(), " ");
    command.env("CUDA_LIBRARY_PATH", toolkit).env("TRITON_LIBCUDA_PATH", &libraries);
    // It is about the machine's own GPUs. A program that sets it itself is still obeyed.
    command.env_remove("CUDA_VISIBLE_DEVICES");
    const RELEASE_DEBUG: &str = "CARGO_PROFILE_RELEASE_DEBUG";
    command.env(RELEASE_DEBUG, env::var_os(RELEASE_DEBUG).unwrap_or("line-tables-only".into()));
}
