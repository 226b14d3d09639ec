//! The source files that a module's line tables name.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use warplab_ptx::Location;

use crate::reading;

/// In the binary, so that reports and `show` need no checkout.
static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../gpu/src");

const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// By default, those of the built-in kernels.
#[derive(Clone, Default)]
pub struct Sources {
    /// The name of the user's PTX, and the folders to look in.
    user: Option<(String, Vec<PathBuf>)>,
    /// The end of one file's path, and the text that was compiled from it.
    compiled: Option<(PathBuf, String)>,
}

impl Sources {
    /// Those of the user's PTX, which are in one of these folders.
    pub fn of(ptx_name: String, folders: Vec<PathBuf>) -> Self {
        Self { user: Some((ptx_name, folders)), compiled: None }
    }

    /// The file whose path ends in `path` has this text, whatever is on disk.
    pub fn with_text(self, path: PathBuf, text: String) -> Self {
        Self { compiled: Some((path, text)), ..self }
    }

    pub fn ptx_name(&self) -> &str {
        self.user.as_ref().map_or("built-in PTX", |(name, _)| name)
    }

    /// `file:line`, where the file is the PTX if that has no line tables.
    pub fn place(&self, location: &Location) -> String {
        warplab_runtime::report::place(location, self.ptx_name())
    }

    /// The same without the folders.
    pub fn short_place(&self, location: &Location) -> String {
        self.place(location).rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
    }

    /// The text of a file as the PTX names it.
    pub fn read(&self, name: &str) -> Option<String> {
        let Some((_, folders)) = &self.user else {
            let file = BUILT_IN.get_file(name.strip_prefix("gpu/src/")?)?;
            return file.contents_utf8().map(str::to_owned);
        };
        if let Some((end, text)) = &self.compiled
            && Path::new(name).ends_with(end)
        {
            return Some(text.clone());
        }
        // The PTX may come from another machine, so ever shorter ends of the path are tried.
        let parts: Vec<&str> = name.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        let ends = || (0..parts.len()).map(|skipped| parts[skipped..].join("/"));
        let mut candidates = folders.iter().flat_map(|folder| ends().map(|end| folder.join(end)));
        let as_named =
            Some(PathBuf::from(name)).filter(|path| path.is_absolute() && path.is_file());
        let path = as_named.or_else(|| candidates.find(|path| path.is_file()))?;
        reading::read_text(&path, MAX_SOURCE_BYTES).ok()
    }
}
