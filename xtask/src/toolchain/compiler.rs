//! Rust 1.63 with the compiler's own crates, LLVM 7 and libNVVM: what the backend is built against.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::steps::{emptied, is_done, step};
use crate::process::{find_program, run_quietly};

const HOST: &str = "x86_64-unknown-linux-gnu";
const RUST: &[&str] = &["--no-deps", "rust=1.63.0", "rust-std-x86_64-unknown-linux-gnu=1.63.0"];
const LLVM: &[&str] = &["llvmdev=7.0.1"];
const CUDA: &[&str] = &[
    "--no-deps",
    "cuda-nvvm-impl=12.4.131",
    "cuda-nvvm-tools=12.4.131",
    "cuda-nvcc-tools=12.4.131",
];
const DEBIAN_SOURCE: &str = "rust-src=1.63.0+dfsg1-2";

const FRONT_END_MANIFEST: &str = "\
[workspace]
members = ['compiler/rustc']
[profile.release]
opt-level = 1
";

const LIBRARY_MANIFEST: &str = "\
[workspace]
members = ['library/std', 'library/test']
exclude = ['library/stdarch', 'library/backtrace', 'library/portable-simd']
[patch.crates-io]
rustc-std-workspace-core = { path = 'library/rustc-std-workspace-core' }
rustc-std-workspace-alloc = { path = 'library/rustc-std-workspace-alloc' }
rustc-std-workspace-std = { path = 'library/rustc-std-workspace-std' }
";

/// The front end claims the stock compiler's version, so that each reads the other's crates.
const FRONT_END_ENVIRONMENT: [(&str, &str); 8] = [
    ("CFG_RELEASE", "1.63.0"),
    ("CFG_RELEASE_CHANNEL", "stable"),
    ("CFG_VERSION", "1.63.0 (4b91a6ea7 2022-08-08)"),
    ("CFG_VER_HASH", "4b91a6ea7258a947e59c6522cd5898e7c0a6a88f"),
    ("CFG_VER_DATE", "2022-08-08"),
    ("CFG_COMPILER_HOST_TRIPLE", HOST),
    ("RUSTC_INSTALL_BINDIR", "bin"),
    (
        "RUSTFLAGS",
        "--cap-lints allow -Cprefer-dynamic -Zforce-unstable-if-unmarked \
         -Clink-args=-Wl,-rpath,$ORIGIN/../lib",
    ),
];

pub struct Compiler {
    pub key: String,
    /// Whether the front end is built from Debian 12's source, as against taken from rustup.
    pub from_source: bool,
    folder: PathBuf,
}

impl Compiler {
    pub fn set_up(cache: &Path) -> Result<Self> {
        let from_source = is_debian_12(&fs::read_to_string("/etc/os-release").unwrap_or_default());
        let versions = format!("{from_source} {RUST:?} {LLVM:?} {CUDA:?} {DEBIAN_SOURCE}");
        let key = crate::hash::of_files(&versions, &["xtask/toolchain/locks"])?;
        let compiler = Self { folder: cache.join(format!("compiler-{key}")), key, from_source };
        if !is_done(&compiler.folder, "tidy") {
            compiler.install()?;
        }
        Ok(compiler)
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

    fn install(&self) -> Result<()> {
        // Name a missing program now, not a quarter of an hour in.
        super::backend::require_programs()?;
        let conda = find_program(
            &["micromamba", "mamba", "conda"],
            "micromamba is one file and needs no root; see https://mamba.readthedocs.io",
        )?;
        let from_conda = |name: &str, packages: &[&str]| {
            let mut create = Command::new(&conda);
            create.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"]);
            run_quietly(create.arg("-p").arg(emptied(self.folder.join(name))?).args(packages))
        };
        let folder = &self.folder;
        eprintln!(
            "Setting up rust-cuda in {}.\nThis happens once, takes about {} minutes on 2 cores and \
             up to 5 GB, and resumes if it is interrupted.",
            folder.display(),
            if self.from_source { 20 } else { 5 }
        );
        step(folder, "llvm", "Downloading LLVM 7", || from_conda("llvm", LLVM).map(drop))?;
        step(folder, "cuda", "Downloading libNVVM and ptxas", || {
            from_conda("cuda", CUDA)?;
            // rust-cuda knows a CUDA folder by this header, and never reads it.
            fs::create_dir_all(self.cuda().join("include"))?;
            Ok(fs::write(self.cuda().join("include/cuda.h"), "")?)
        })?;
        let front_end = folder.join("front-end");
        if self.from_source {
            step(folder, "rust", "Downloading Rust 1.63", || from_conda("rust", RUST).map(drop))?;
            step(folder, "source", "Downloading its source", || self.fetch_source(&front_end))?;
            let announcement = "Building the compiler's front end: about 14 minutes on 2 cores";
            step(folder, "front-end", announcement, || self.build_front_end(&front_end))?;
        } else {
            step(folder, "rustup", "Downloading Rust 1.63 and rustc-dev", || self.ask_rustup())?;
        }
        step(folder, "tidy", "Removing build files", || {
            emptied(front_end).and(emptied(self.rust().join("share"))).map(drop)
        })
    }

    /// Debian's `rust-src` holds the compiler as well as the library, but no workspace or lock file.
    fn fetch_source(&self, front_end: &Path) -> Result<()> {
        let apt = emptied(front_end.to_owned())?.join("apt");
        fs::create_dir_all(apt.join("lists/partial"))?;
        for request in [&["update"][..], &["download", DEBIAN_SOURCE]] {
            // With lists and a cache of our own, apt needs no root.
            let mut apt_get = Command::new("apt-get");
            apt_get.arg("-o").arg(format!("Dir::State::Lists={}/lists", apt.display()));
            apt_get.arg("-o").arg(format!("Dir::Cache={}", apt.display()));
            run_quietly(apt_get.args(request).current_dir(&apt))?;
        }
        let package = files_ending(&apt, "deb")?.pop().context("apt-get downloaded nothing")?;
        run_quietly(Command::new("dpkg-deb").arg("-x").arg(package).arg(&apt))?;

        let source = apt.join("usr/src/rustc-1.63.0");
        fs::rename(source.join("compiler"), front_end.join("compiler"))?;
        fs::rename(source.join("library"), emptied(self.library().join("library"))?)?;
        let locks = crate::root().join("xtask/toolchain/locks");
        fs::write(front_end.join("Cargo.toml"), FRONT_END_MANIFEST)?;
        fs::copy(locks.join("front-end.lock"), front_end.join("Cargo.lock"))?;
        fs::write(self.library().join("Cargo.toml"), LIBRARY_MANIFEST)?;
        fs::copy(locks.join("library.lock"), self.library().join("Cargo.lock"))?;
        super::vendor(front_end, &[front_end.join("Cargo.toml")], true)
    }

    /// Builds rustc without LLVM, and installs its crates where `rustc-dev` would.
    fn build_front_end(&self, front_end: &Path) -> Result<()> {
        let mut cargo = self.command(self.rust().join("bin/cargo"), front_end)?;
        cargo.args(["build", "--offline", "--release", "--target", HOST, "-p", "rustc-main"]);
        cargo.args(["--features", "max_level_info"]).envs(FRONT_END_ENVIRONMENT);
        run_quietly(cargo.current_dir(front_end))?;

        let built = front_end.join("target").join(HOST).join("release");
        let crates = [
            files_ending(&built.join("deps"), "rlib")?,
            files_ending(&built.join("deps"), "so")?,
            files_ending(&front_end.join("target/release/deps"), "so")?,
        ];
        let sysroot = self.rust().join("lib/rustlib").join(HOST).join("lib");
        run_quietly(Command::new("cp").args(crates.concat()).arg(sysroot))?;
        let driver = "librustc_driver.so";
        fs::copy(built.join("deps").join(driver), self.rust().join("lib").join(driver))?;
        fs::copy(built.join("rustc-main"), self.rust().join("bin/rustc-nvptx"))?;
        Ok(())
    }

    /// Takes a copy of rustup's toolchain, which is one compiler for both host and GPU code.
    fn ask_rustup(&self) -> Result<()> {
        let rustup = find_program(&["rustup"], "see https://rustup.rs")?;
        let mut install = Command::new(&rustup);
        install.args(["toolchain", "install", "1.63.0", "--no-self-update", "--profile=minimal"]);
        run_quietly(install.args(["-c", "rustc-dev", "-c", "rust-src"]))?;
        let mut ask = Command::new(&rustup);
        let sysroot = run_quietly(ask.args(["run", "1.63.0", "rustc", "--print", "sysroot"]))?;
        run_quietly(Command::new("cp").arg("-r").arg(sysroot.trim()).arg(emptied(self.rust())?))?;
        fs::write(self.library().join("Cargo.toml"), LIBRARY_MANIFEST)?;
        Ok(fs::hard_link(self.rust().join("bin/rustc"), self.rust().join("bin/rustc-nvptx"))?)
    }
}

fn is_debian_12(os_release: &str) -> bool {
    let has = |wanted| os_release.lines().any(|line| line == wanted);
    has("ID=debian") && has("VERSION_ID=\"12\"")
}

pub fn files_ending(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_debian_12_builds_from_source() {
        assert!(super::is_debian_12("VERSION_ID=\"12\"\nID=debian\n"));
        assert!(!super::is_debian_12("VERSION_ID=\"13\"\nID=debian\n"));
        assert!(!super::is_debian_12("VERSION_ID=\"12\"\nID=other\nID_LIKE=debian\n"));
    }
}
