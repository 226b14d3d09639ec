//! Downloads or builds each part of a [`Compiler`].

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::Result;

use super::compiler::{CUDA, Compiler, HOST, LLVM, RUST, Route};
use super::steps::{emptied, is_done, step};
use super::{backend, rustc_dev};
use crate::process::{find_program, run_quietly};

const LIBRARY_MANIFEST: &str = "\
[workspace]
members = ['library/std', 'library/test']
exclude = ['library/stdarch', 'library/backtrace', 'library/portable-simd']
[patch.crates-io]
rustc-std-workspace-core = { path = 'library/rustc-std-workspace-core' }
rustc-std-workspace-alloc = { path = 'library/rustc-std-workspace-alloc' }
rustc-std-workspace-std = { path = 'library/rustc-std-workspace-std' }
";

/// All that glam needs of a newer `core`.
const ADDED_TO_CORE: &str = "
#[stable(feature = \"float_from_bool\", since = \"1.63.0\")]
impl From<bool> for f32 { #[inline] fn from(flag: bool) -> Self { flag as u8 as Self } }
#[stable(feature = \"float_from_bool\", since = \"1.63.0\")]
impl From<bool> for f64 { #[inline] fn from(flag: bool) -> Self { flag as u8 as Self } }
";

impl Compiler {
    pub fn install(&self) -> Result<()> {
        let (folder, scratch) = (&self.folder, self.folder.join("rustc-dev"));
        if is_done(folder, "tidy") {
            return Ok(());
        }
        // Name a missing program now, not minutes in.
        backend::require_programs()?;
        conda()?;
        eprintln!(
            "Setting up rust-cuda in {}.\nThis happens once, takes about 5 minutes on 2 cores and \
             up to 5 GB, and resumes if it is interrupted.",
            folder.display()
        );
        let libraries = || {
            step(folder, "libraries", "Downloading LLVM 7 and libNVVM", || self.fetch_libraries())
        };
        if let Route::Source(package) = &self.route {
            let fetch = || rustc_dev::fetch(package.as_deref(), &scratch);
            let rust = || self.ask_conda("rust", RUST);
            thread::scope(|scope| {
                let meanwhile = scope.spawn(|| step(folder, "rust", "Downloading Rust 1.63", rust));
                step(folder, "source", "Downloading the source of Rust 1.63", fetch)?;
                meanwhile.join().expect("a download does not panic")?;
                let meanwhile = scope.spawn(libraries);
                let build = || rustc_dev::build(self, &scratch);
                step(folder, "rustc-dev", "Compiling the compiler's own crates", build)?;
                meanwhile.join().expect("a download does not panic")
            })?;
        } else {
            step(folder, "rustup", "Downloading Rust 1.63 and rustc-dev", || {
                self.ask_rustup(&scratch)
            })?;
            libraries()?;
        }
        fs::write(self.library().join("Cargo.toml"), LIBRARY_MANIFEST)?;
        let conversions = self.library().join("library/core/src/convert/num.rs");
        let text = fs::read_to_string(&conversions)?;
        Ok(fs::write(conversions, text.trim_end_matches(ADDED_TO_CORE).to_owned() + ADDED_TO_CORE)?)
    }

    /// Ends [`Self::install`]. The compiler can be used meanwhile, since a slow disk takes a minute.
    pub fn tidy(&self) -> Result<()> {
        step(&self.folder, "tidy", "Removing build files", || {
            emptied(self.folder.join("rustc-dev")).and(emptied(self.rust().join("share"))).map(drop)
        })
    }

    fn fetch_libraries(&self) -> Result<()> {
        self.ask_conda("llvm", LLVM)?;
        self.ask_conda("cuda", CUDA)?;
        // rust-cuda knows a CUDA folder by this header, and never reads it.
        fs::create_dir_all(self.cuda().join("include"))?;
        Ok(fs::write(self.cuda().join("include/cuda.h"), "")?)
    }

    fn ask_conda(&self, name: &str, packages: &[&str]) -> Result<()> {
        let mut create = Command::new(conda()?);
        // With --quiet, micromamba would fail without saying why.
        create.args(["create", "--yes", "--override-channels", "-c", "conda-forge"]);
        run_quietly(create.arg("-p").arg(emptied(self.folder.join(name))?).args(packages)).map(drop)
    }

    /// The user's own toolchains are left alone.
    fn ask_rustup(&self, home: &Path) -> Result<()> {
        let mut install = Command::new(find_program(&["rustup"], "see https://rustup.rs")?);
        let toolchain = format!("1.63.0-{HOST}");
        install.args(["toolchain", "install", &toolchain, "--no-self-update", "--profile=minimal"]);
        install.args(["-c", "rustc-dev", "-c", "rust-src"]);
        run_quietly(install.env("RUSTUP_HOME", emptied(home.to_owned())?))?;
        Ok(fs::rename(home.join("toolchains").join(toolchain), emptied(self.rust())?)?)
    }
}

fn conda() -> Result<PathBuf> {
    find_program(
        &["micromamba", "mamba", "conda"],
        "micromamba is one file and needs no root; see https://mamba.readthedocs.io",
    )
}
