//! The assembly of a crate's last build, for when cargo finds nothing to do.
//!
//! rustc prints it, since it takes no path with a comma to write it to. So cargo does not know of it,
//! and it is tied to cargo's records by a stamp among rustc's flags: with a new one, cargo compiles.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Tells backup programs to skip a folder. cargo writes it only in a folder that it makes itself.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// The same in every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// warplab's part of a target folder. Holding it keeps other builds out.
pub struct Scratch {
    pub path: PathBuf,
    pub is_new: bool,
    _lock: File,
}

impl Scratch {
    pub fn open(target_folder: &Path) -> io::Result<Self> {
        if !target_folder.exists() {
            fs::create_dir_all(target_folder)?;
            fs::write(target_folder.join("CACHEDIR.TAG"), CACHE_TAG)?;
        }
        let path = target_folder.join("warplab");
        let is_new = !path.exists();
        fs::create_dir_all(&path)?;
        let lock = File::create(path.join("lock"))?;
        // As for cargo, a file system without locks is no reason not to build.
        lock.lock().ok();
        Ok(Self { path, is_new, _lock: lock })
    }
}

pub struct Kept {
    path: PathBuf,
    pub stamp: String,
    assembly: String,
}

impl Kept {
    /// Takes the file away, so that a build which fails or is interrupted leaves nothing outdated.
    pub fn take(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).ok().filter(|_| fs::remove_file(&path).is_ok());
        let new_stamp = format!("build_{:x}", hash((&path, SystemTime::now())));
        let (stamp, assembly) =
            text.as_deref().and_then(|text| text.split_once('\n')).unwrap_or((&new_stamp, ""));
        Self { path, stamp: stamp.into(), assembly: assembly.into() }
    }

    /// After a build that succeeded and printed this, returns the crate's assembly.
    pub fn update(self, printed: String) -> String {
        let assembly = if printed.is_empty() { self.assembly } else { printed };
        // Whole or not at all. Without it, the next build only takes longer.
        let partial = self.path.with_extension("partial");
        let written = fs::write(&partial, format!("{}\n{assembly}", self.stamp));
        written.and_then(|()| fs::rename(partial, self.path)).ok();
        assembly
    }
}
