//! The PTX that is run, and the source files that its line tables name.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use warplab_sim::{Entry, Location, Module};

use crate::error::{Error, Result};
use crate::ops::run::StandIn;
use crate::{files, limits, validate};

/// In the binary, so that reports and `show` need no checkout.
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../gpu/src");

const MAX_SOURCE_BYTES: u64 = 16 << 20;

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
    pub text: String,
    pub module: Module,
    entry: Option<String>,
}

impl UserPtx {
    pub fn stand_in(&self) -> StandIn<'_> {
        StandIn { ptx: &self.text, entry: self.entry.as_deref() }
    }

    /// The one that `--entry` names, or else the only one.
    pub fn entry(&self) -> Result<&Entry> {
        match (&self.entry, &self.module.entries[..]) {
            (Some(name), _) => validate::entry(&self.module, name),
            (None, [only]) => Ok(only),
            (None, _) => Err(Error::Invalid(format!(
                "choose a kernel with --entry: the PTX has {}",
                validate::entry_names(&self.module)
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
        let text = files::read_text(path, limits::PTX_BYTES).map_err(named)?;
        let module = Module::parse(&text).map_err(|error| named(error.into()))?;
        let beside = path.parent().unwrap_or(Path::new("")).to_owned();
        let folders = self.source.iter().cloned().chain([beside, PathBuf::new()]).collect();
        let sources = Sources { user: Some((path.display().to_string(), folders)) };
        Ok((Some(UserPtx { text, module, entry: self.entry.clone() }), sources))
    }
}

/// By default, those of the built-in kernels.
#[derive(Clone, Default)]
pub struct Sources {
    /// The name of the user's PTX, and the folders to look in.
    user: Option<(String, Vec<PathBuf>)>,
}

impl Sources {
    pub fn ptx_name(&self) -> &str {
        self.user.as_ref().map_or("built-in PTX", |(name, _)| name)
    }

    /// `file:line`, where the file is the PTX if that has no line tables.
    pub fn place(&self, location: &Location) -> String {
        format!("{}:{}", location.file.as_deref().unwrap_or(self.ptx_name()), location.line)
    }

    /// The text of a file as the PTX names it.
    pub fn read(&self, name: &str) -> Option<String> {
        let Some((_, folders)) = &self.user else {
            let file = BUILT_IN.get_file(name.strip_prefix("gpu/src/")?)?;
            return file.contents_utf8().map(str::to_owned);
        };
        // The PTX may come from another machine, so ever shorter ends of the path are tried.
        let parts: Vec<&str> = name.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        let ends = || (0..parts.len()).map(|skipped| parts[skipped..].join("/"));
        let mut candidates = folders.iter().flat_map(|folder| ends().map(|end| folder.join(end)));
        let as_named =
            Some(PathBuf::from(name)).filter(|path| path.is_absolute() && path.is_file());
        let path = as_named.or_else(|| candidates.find(|path| path.is_file()))?;
        files::read_text(&path, MAX_SOURCE_BYTES).ok()
    }
}
