//! A new crate in somebody's workspace.
//!
//! A crate is a workspace of its own, unless the one around it lists its folder as a member. Then
//! cargo would refuse both, so the crate joins that one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use warplab_build::Workspace;

const PROBE: &str = "[package]\nname = 'warplab-probe'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n";

/// The workspace that takes a crate in this folder for a member. cargo's rules for that are many, so
/// it is asked, about a manifest that is there for a moment.
pub fn claiming(folder: &Path) -> io::Result<Option<Workspace>> {
    let manifest = folder.join("Cargo.toml");
    fs::create_dir_all(folder)?;
    let folder = fs::canonicalize(folder)?;
    if !folder.ancestors().skip(1).any(|above| above.join("Cargo.toml").is_file()) {
        return Ok(None);
    }
    let written = fs::File::create_new(&manifest)?.write_all(PROBE.as_bytes());
    let workspace = Workspace::of(&folder, Stdio::null()).ok().flatten();
    fs::remove_file(manifest).and(written)?;
    let is_above = |root: &PathBuf| fs::canonicalize(root).is_ok_and(|root| root != folder);
    Ok(workspace.filter(|workspace| is_above(&workspace.root)))
}

/// With its links followed, as far as it exists.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Ok(resolve(folder)?.join(name)),
        _ => Err(error),
    })
}

/// The way from one resolved folder to another, as a manifest spells it.
pub fn relative_path(from: &Path, to: &Path) -> String {
    let common = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(common).map(|_| "..".into());
    let parts: Vec<_> = up.chain(to.iter().skip(common).map(|it| it.to_string_lossy())).collect();
    parts.join("/")
}
