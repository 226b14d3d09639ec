//! Set-up in steps that are each done once, so that an interrupted set-up resumes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Does `work`, unless `folder` records that the step `name` has been finished.
/// `work` must cope with what an interrupted try of itself left behind.
pub fn step(
    folder: &Path,
    name: &str,
    announcement: &str,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if is_done(folder, name) {
        return Ok(());
    }
    eprintln!("  {announcement}");
    fs::create_dir_all(folder.join("done"))?;
    work().with_context(|| format!("the step `{name}` failed; the next run resumes there"))?;
    Ok(fs::write(folder.join("done").join(name), "")?)
}

pub fn is_done(folder: &Path, name: &str) -> bool {
    folder.join("done").join(name).exists()
}

/// Removes `folder` if it is there, and makes sure that its parent is.
pub fn emptied(folder: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&folder)?;
    fs::remove_dir_all(&folder)?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_step_is_tried_again_and_a_finished_one_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let mut tries = 0;
        let results = [false, true, true].map(|succeeds| {
            let work = || {
                tries += 1;
                anyhow::ensure!(succeeds, "interrupted");
                Ok(())
            };
            step(folder.path(), "download", "Downloading", work).is_ok()
        });
        assert_eq!((results, tries), ([false, true, true], 2));
    }
}
