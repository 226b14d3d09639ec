//! Fingerprints of the checkout's files.

use std::fs;
use std::path::{MAIN_SEPARATOR, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Hashes `salt`, and the names and contents of files and folders given from the checkout's root.
pub fn of_files(salt: &str, paths: &[impl AsRef<str>]) -> Result<String> {
    let mut hasher = Sha256::new_with_prefix(salt);
    for path in paths {
        for file in files_under(path.as_ref())? {
            let contents = fs::read(crate::root().join(&file))
                .with_context(|| format!("cannot read {}", file.display()))?;
            let name = file.to_string_lossy().replace(MAIN_SEPARATOR, "/");
            hasher.update(format!("\0{name}\0{}\0", contents.len()));
            hasher.update(contents);
        }
    }
    Ok(hex(&hasher.finalize()[..8]))
}

pub fn sha_256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Build output, and what the Finder of macOS leaves in a folder.
const NOT_OURS: [&str; 2] = ["target", ".DS_Store"];

/// The files at or under `path`, in order and relative to the checkout's root.
pub fn files_under(path: &str) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(crate::root().join(path)).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| NOT_OURS.iter().all(|name| entry.file_name() != *name)) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(crate::root())?.to_owned());
        }
    }
    Ok(files)
}
