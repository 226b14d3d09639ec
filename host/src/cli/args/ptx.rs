//! `--crate` and `--ptx`: the user's own kernel.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ArgGroup;
use warplab_ptx::{Entry, Module};

use crate::crates::{ARCHITECTURES, KernelCrate, build_error, refusal, too_new};
use crate::error::{Error, Result};
use crate::run::StandIn;
use crate::views::reply::Reply;
use crate::views::sources::Sources;
use crate::{limits, reading};

pub const FIRST_BUILD: &str = "a first build compiles Rust's `core` too, in about half a minute";

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Your own kernel", group = ArgGroup::new("own").args(["ptx", "crate"]))]
pub struct PtxArgs {
    /// Your own kernel crate, which is built if it has changed
    #[arg(long = "crate", id = "crate", value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// The oldest GPU that --crate has to run on: 75, 80, 86, 89, 90 or 90a [default: the oldest that can]
    #[arg(long, value_name = "SM", value_parser = arch, requires = "crate")]
    pub arch: Option<&'static str>,
    /// The PTX of your own kernel
    #[arg(long, value_name = "FILE")]
    pub ptx: Option<PathBuf>,
    /// Which kernel in that crate or file, if it has several
    #[arg(long, value_name = "NAME", requires = "own")]
    pub entry: Option<String>,
    /// Where the PTX's source files are, if not beside it or in the current folder
    #[arg(long, value_name = "DIR", requires = "own")]
    pub source: Option<PathBuf>,
}

pub struct UserPtx {
    pub module: Arc<Module>,
    entry: Option<String>,
}

impl UserPtx {
    pub fn stand_in(&self) -> StandIn<'_> {
        StandIn { module: &self.module, entry: self.entry.as_deref() }
    }

    /// The one that `--entry` names, or else the only one.
    pub fn entry(&self) -> Result<&Entry> {
        match (&self.entry, &self.module.entries[..]) {
            (Some(name), _) => Ok(self.module.entry(name)?),
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::Invalid(format!(
                "choose a kernel with --entry: the PTX has {}",
                self.module.entry_names()
            ))),
        }
    }
}

impl PtxArgs {
    pub fn is_given(&self) -> bool {
        self.ptx.is_some() || self.folder.is_some()
    }

    pub fn load(&self, reply: &mut Reply) -> Result<(Option<UserPtx>, Sources)> {
        if let Some(folder) = self.source.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::Invalid(format!("--source {}: no such folder", folder.display())));
        }
        let (module, name, beside) = match (&self.ptx, &self.folder) {
            (Some(path), _) => {
                let read = || Ok(Module::parse(reading::read_text(path, limits::PTX_BYTES)?)?);
                let module = read().map_err(|error: Error| error.about(path.display()))?;
                (module, path.display().to_string(), path.parent().unwrap_or(Path::new("")))
            }
            (None, Some(folder)) => {
                let kernels = KernelCrate::open(folder).map_err(build_error)?;
                (compile(&kernels, self.arch, reply)?, format!("{}.ptx", kernels.name), &**folder)
            }
            (None, None) => return Ok((None, Sources::default())),
        };
        let folders = self.source.iter().cloned().chain([beside.into(), PathBuf::new()]).collect();
        Ok((Some(UserPtx { module, entry: self.entry.clone() }), Sources::of(name, folders)))
    }
}

pub fn compile(
    kernels: &KernelCrate,
    arch: Option<&str>,
    reply: &mut Reply,
) -> Result<Arc<Module>> {
    let oldest = arch.unwrap_or(ARCHITECTURES[0]);
    let ptx = kernels.compile(oldest, || reply.note(FIRST_BUILD)).map_err(build_error)?;
    let module = Module::parse(ptx).map_err(|error| Error::from(error).about(&kernels.name))?;
    if module.entries.is_empty() {
        return Err(Error::Invalid(format!("`{}` has no #[kernel] function", kernels.name)));
    }
    let cause = refusal(&module).or_else(|| too_new(&module, arch));
    cause.map_or(Ok(module), |cause| Err(Error::Invalid(cause)))
}

/// Takes `90` or `sm_90`.
pub fn arch(text: &str) -> std::result::Result<&'static str, String> {
    let known = ARCHITECTURES.into_iter().find(|arch| *arch == text.trim_start_matches("sm_"));
    known.ok_or_else(|| format!("it should be one of {}", ARCHITECTURES.join(", ")))
}
