//! The rust-cuda toolchain, kept in a per-user cache. docs/toolchain.md says what its parts are for.
//!
//! cargo does not notice a changed backend, so each folder of the cache is named after a hash of
//! what went into it. The compiler and the backend have a folder each, so that a new patch does
//! not rebuild the compiler.

mod backend;
mod compiler;
mod steps;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::run_quietly;
use compiler::Compiler;

/// Holding one keeps every other `build-ptx` out of the cache.
pub struct Toolchain {
    compiler: Compiler,
    backend: PathBuf,
    _lock: File,
}

impl Toolchain {
    /// Sets up whatever is missing.
    pub fn open() -> Result<Self> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "compiling kernels takes x86-64 Linux; docs/toolchain.md shows how to use a container"
        );
        let cache = cache_folder()?;
        let lock = lock(&cache).with_context(|| format!("cannot use {}", cache.display()))?;
        let compiler = Compiler::set_up(&cache)?;
        let backend = backend::set_up(&cache, &compiler)?;
        Ok(Self { compiler, backend, _lock: lock })
    }

    /// A folder for build output. cargo finds the vendored crates from anywhere inside it.
    pub fn work_folder(&self) -> PathBuf {
        self.backend.join("work")
    }

    /// `cuda_builder`, set to write each source folder in `labels` under its label in line tables.
    pub fn builder(&self, labels: &[(&Path, &Path)]) -> Result<Command> {
        let bin = self.backend.join("bin");
        let (vendor, library) = (self.backend.join("vendor"), self.compiler.library());
        let unlabelled = [&self.work_folder(), &vendor, &library].map(PathBuf::clone);
        let remaps: Vec<String> = (labels.iter().copied())
            .chain(unlabelled.iter().map(|folder| (folder.as_path(), Path::new(""))))
            .map(|(folder, label)| format!("{}={}", folder.display(), label.display()))
            .collect();
        let libraries = [bin.clone(), self.compiler.rust().join("lib"), self.compiler.nvvm()];

        let mut builder = self.compiler.command(bin.join("builder"), &self.backend)?;
        builder.env("RUSTC", bin.join("rustc-switch")).env("REMAP_PATHS", remaps.join("\n"));
        builder.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
        Ok(builder)
    }

    pub fn ptxas(&self) -> Command {
        Command::new(self.compiler.cuda().join("bin/ptxas"))
    }
}

fn cache_folder() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("WARPLAB_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("warplab")))
        .or_else(|| Some(env::home_dir()?.join(".cache/warplab")))
        .context("there is no home folder: set WARPLAB_CACHE to a folder for the toolchain")?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(path::absolute(folder)?.canonicalize()?)
}

fn lock(cache: &Path) -> Result<File> {
    let file = File::create(cache.join("lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another build-ptx that is using {}", cache.display());
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}

/// Copies the locked dependencies of `manifests` into `folder/vendor`, for builds under `folder`.
/// Today's cargo does the download, because cargo 1.63 cannot read a sparse registry.
fn vendor(folder: &Path, manifests: &[PathBuf], locked: bool) -> Result<()> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.env("RUSTC_BOOTSTRAP", "1").arg("vendor").args(locked.then_some("--locked"));
    for (index, manifest) in manifests.iter().enumerate() {
        cargo.arg(if index == 0 { "--manifest-path" } else { "--sync" }).arg(manifest);
    }
    run_quietly(cargo.arg(steps::emptied(folder.join("vendor"))?))?;
    let config =
        "[source.crates-io]\nreplace-with = 'vendor'\n[source.vendor]\ndirectory = 'vendor'\n";
    fs::create_dir_all(folder.join(".cargo"))?;
    Ok(fs::write(folder.join(".cargo/config.toml"), config)?)
}
