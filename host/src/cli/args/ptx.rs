//! `--ptx`: the user's own kernel.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warplab_ptx::{Entry, Module};

use crate::error::{Error, Result};
use crate::run::StandIn;
use crate::views::sources::Sources;
use crate::{limits, reading};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Your own kernel")]
pub struct PtxArgs {
    /// The PTX of your own kernel
    #[arg(long, value_name = "FILE")]
    pub ptx: Option<PathBuf>,
    /// Which kernel in that file, if it has several
    #[arg(long, value_name = "NAME", requires = "ptx")]
    pub entry: Option<String>,
    /// Where the PTX's source files are, if not beside it or in the current folder
    #[arg(long, value_name = "DIR", requires = "ptx")]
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
    pub fn load(&self) -> Result<(Option<UserPtx>, Sources)> {
        let Some(path) = &self.ptx else { return Ok((None, Sources::default())) };
        let named = |error: Error| error.about(path.display());
        if let Some(folder) = self.source.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::Invalid(format!("--source {}: no such folder", folder.display())));
        }
        let text = reading::read_text(path, limits::PTX_BYTES).map_err(named)?;
        let module = Module::parse(text).map_err(|error| named(error.into()))?;
        let beside = path.parent().unwrap_or(Path::new("")).to_owned();
        let folders = self.source.iter().cloned().chain([beside, PathBuf::new()]).collect();
        let sources = Sources::of(path.display().to_string(), folders);
        Ok((Some(UserPtx { module, entry: self.entry.clone() }), sources))
    }
}
