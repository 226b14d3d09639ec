//! Rust 1.63 with the compiler's own crates, LLVM 7 and libNVVM: what the backend is built against.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::debian;

pub const HOST: &str = "x86_64-unknown-linux-gnu";
pub const RUST: &[&str] = &["--no-deps", "rust=1.63.0", "rust-std-x86_64-unknown-linux-gnu=1.63.0"];
pub const LLVM: &[&str] = &["llvmdev=7.0.1"];
pub const CUDA: &[&str] = &[
    "--no-deps",
    "cuda-nvvm-impl=12.4.131",
    "cuda-nvvm-tools=12.4.131",
    "cuda-nvcc-tools=12.4.131",
];

/// Where the compiler's own crates come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Rustup,
    /// With the path or URL of Debian's package, or None for apt.
    Source(Option<String>),
}

pub struct Compiler {
    pub key: String,
    pub route: Route,
    pub folder: PathBuf,
}

impl Compiler {
    /// Only names its place in the cache.
    pub fn new(cache: &Path, route: Route) -> Result<Self> {
        let from_source = route != Route::Rustup;
        let versions = format!("{from_source} {RUST:?} {LLVM:?} {CUDA:?} {}", debian::PACKAGE);
        let key = crate::hash::of_files(&versions, &["xtask/toolchain/locks"])?;
        Ok(Self { folder: cache.join(format!("compiler-{key}")), key, route })
    }

    pub fn rust(&self) -> PathBuf {
        self.folder.join("rust")
    }

    /// The source of `core` and `alloc`, which are compiled for the GPU with each crate.
    pub fn library(&self) -> PathBuf {
        self.rust().join("lib/rustlib/src/rust")
    }

    pub fn cuda(&self) -> PathBuf {
        self.folder.join("cuda")
    }

    pub fn nvvm(&self) -> PathBuf {
        self.cuda().join("nvvm/lib64")
    }

    /// `program` with Rust 1.63 first on PATH and the crates vendored in `vendored`. It inherits
    /// almost nothing, since flags meant for today's Rust would break it or change the PTX.
    pub fn command(&self, program: impl AsRef<OsStr>, vendored: &Path) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = [self.rust().join("bin")].into_iter().chain(env::split_paths(&path));
        let mut command = Command::new(program);
        command.env_clear().env("PATH", env::join_paths(path)?).env("TMPDIR", env::temp_dir());
        command.env("CARGO_HOME", vendored.join(".cargo")).env("RUSTC_BOOTSTRAP", "1");
        command.env("CUDA_PATH", self.cuda());
        command.env("LLVM_CONFIG", self.folder.join("llvm/bin/llvm-config"));
        Ok(command)
    }
}

pub fn files_ending(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}
