//! The files that both the kernels and their launches compile. A package can hold nothing outside its
//! folder, so the host's `warplab-kernels` has copies of them beside the PTX.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

const ORIGINALS: [&str; 3] =
    ["gpu/kit/src/raw/layout.rs", "gpu/src/sizes.rs", "gpu/src/tuned/tilings.rs"];

/// Each copy that differs from its original, with what it should hold.
pub fn stale_copies() -> Result<Vec<(PathBuf, String)>> {
    let mut stale = Vec::new();
    for original in ORIGINALS {
        let text = fs::read_to_string(crate::root().join(original))?;
        let text =
            format!("// Copied from {original} by `cargo xtask build-ptx`. Do not edit.\n\n{text}");
        let copy = crate::root()
            .join("gpu/ptx/src")
            .join(Path::new(original).file_name().unwrap_or_default());
        if fs::read_to_string(&copy).ok().as_ref() != Some(&text) {
            stale.push((copy, text));
        }
    }
    Ok(stale)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hosts_copies_are_not_stale() {
        let stale: Vec<_> = super::stale_copies().unwrap().into_iter().map(|it| it.0).collect();
        assert!(stale.is_empty(), "{stale:?} are stale: run `cargo xtask build-ptx`");
    }
}
