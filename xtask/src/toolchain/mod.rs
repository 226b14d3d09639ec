//! The rust-cuda toolchain, kept in a per-user cache. docs/toolchain.md says what its parts are for.
//!
//! cargo does not notice a changed backend, so each folder of the cache is named after a hash of
//! what went into it. The compiler and the backend have a folder each, so that a new patch does
//! not rebuild the compiler.

mod backend;
mod compiler;
mod debian;
mod install;
mod rustc_dev;
mod steps;

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use crate::process::{run_quietly, todays_cargo};
pub use backend::allow_changes;
use compiler::{Compiler, Route};
pub use rustc_dev::{STOCK_CRATES, wrap_rustc};
pub use steps::emptied;

/// Holding one keeps every other `build-ptx` out of the cache.
pub struct Toolchain {
    compiler: Compiler,
    backend: PathBuf,
    _lock: File,
}

/// The last step of a compiler's set-up.
const CHECKED: &str = "check";

impl Toolchain {
    /// Sets up whatever is missing, by the route that `--rust-from` names. If rustup's compiler
    /// cannot be had or fails `check`, one is built from source.
    pub fn open(rust_from: Option<&str>, check: impl Fn(&Self) -> Result<()>) -> Result<Self> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "rust-cuda's toolchain takes x86-64 Linux. `warplab build` compiles a crate anywhere, \
             and docs/toolchain.md shows how to use a container"
        );
        let cache = cache_folder()?;
        let lock = lock(&cache).with_context(|| format!("cannot use {}", cache.display()))?;
        let complete = |compiler: Compiler| -> Result<Self> {
            compiler.install()?;
            let backend = thread::scope(|scope| {
                let meanwhile = scope.spawn(|| compiler.tidy());
                let backend = backend::set_up(&cache, &compiler);
                meanwhile.join().expect("tidying does not panic").and(backend)
            })?;
            let toolchain = Self { compiler, backend, _lock: lock.try_clone()? };
            let announcement = "Checking it against a committed PTX file";
            steps::step(&toolchain.compiler.folder, CHECKED, announcement, || {
                match check(&toolchain) {
                    Err(error) if toolchain.compiler.route == Route::Rustup => return Err(error),
                    Err(error) => eprintln!("warning: {error:#}"),
                    Ok(()) => {}
                }
                Ok(())
            })?;
            Ok(toolchain)
        };

        let os_release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let (package, prefers_rustup) = match rust_from {
            None => (None, !is_debian_12(&os_release)),
            Some("rustup") => (None, true),
            Some("apt") => (None, false),
            Some(place) => (Some(place.to_owned()), false),
        };
        let quick = Compiler::new(&cache, Route::Rustup)?;
        let long = Compiler::new(&cache, Route::Source(package))?;
        if steps::is_done(&quick.folder, CHECKED) {
            return complete(quick);
        }
        if prefers_rustup && !steps::is_done(&long.folder, "source") {
            match complete(quick) {
                Ok(toolchain) => return Ok(toolchain),
                Err(error) => eprintln!(
                    "rustup's compiler is of no use here: {error:#}\nBuilding one from source instead."
                ),
            }
        }
        complete(long)
    }

    /// A folder for build output. cargo finds the vendored crates from anywhere inside it.
    pub fn work_folder(&self) -> PathBuf {
        self.backend.join("work")
    }

    /// `cuda_builder`, set to write each source folder in `labels` under its label in line tables.
    pub fn builder(&self, labels: &[(&Path, &Path)]) -> Result<Command> {
        let bin = self.backend.join("bin");
        let (vendor, library) = (self.vendored(), self.compiler.library());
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

    pub fn old_cargo(&self) -> Result<Command> {
        self.compiler.command(self.compiler.rust().join("bin/cargo"), &self.backend)
    }

    /// The crates that `old_cargo` knows.
    pub fn vendored(&self) -> PathBuf {
        self.backend.join("vendor")
    }

    pub fn ptxas(&self) -> Command {
        Command::new(self.compiler.cuda().join("bin/ptxas"))
    }
}

/// There, apt has the source, and the route from it is the one that every commit is tested on.
fn is_debian_12(os_release: &str) -> bool {
    let has = |wanted| os_release.lines().any(|line| line == wanted);
    has("ID=debian") && has("VERSION_ID=\"12\"")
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
    let mut cargo = todays_cargo();
    cargo.env("RUSTC_BOOTSTRAP", "1").arg("vendor").args(locked.then_some("--locked"));
    for (index, manifest) in manifests.iter().enumerate() {
        cargo.arg(if index == 0 { "--manifest-path" } else { "--sync" }).arg(manifest);
    }
    run_quietly(cargo.arg(emptied(folder.join("vendor"))?))?;
    let config =
        "[source.crates-io]\nreplace-with = 'vendor'\n[source.vendor]\ndirectory = 'vendor'\n";
    fs::create_dir_all(folder.join(".cargo"))?;
    Ok(fs::write(folder.join(".cargo/config.toml"), config)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn debian_12_is_told_from_its_relatives() {
        assert!(super::is_debian_12("VERSION_ID=\"12\"\nID=debian\n"));
        assert!(!super::is_debian_12("VERSION_ID=\"13\"\nID=debian\n"));
        assert!(!super::is_debian_12("VERSION_ID=\"12\"\nID=other\nID_LIKE=debian\n"));
    }
}
