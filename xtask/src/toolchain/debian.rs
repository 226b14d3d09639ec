//! The source of Rust 1.63 as Debian 12 packs it: one file, with the compiler as well as the library.

use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::process::{find_program, run_quietly};

pub const PACKAGE: &str = "rust-src=1.63.0+dfsg1-2";
const FILE: &str = "rust-src_1.63.0+dfsg1-2_all.deb";
const SHA_256: &str = "410b8c6d464cabbe5fb3154ab8c3d374980dd597fbe7e3b7bb3ed8dd1bf11e25";

/// `place` is the package's path or URL, or None to ask apt. Returns the source's root, in `folder`.
pub fn fetch_source(place: Option<&str>, folder: &Path) -> Result<PathBuf> {
    let file = match place {
        None => ask_apt(folder).with_context(|| {
            format!(
                "apt has not got {FILE}, so give its path or URL with `--rust-from`. Debian's \
                 mirrors have it in pool/main/r/rustc/"
            )
        })?,
        Some(url) if url.contains("://") => download(url, folder)?,
        Some(path) => path.into(),
    };
    let name = place.unwrap_or("apt's download");
    let bytes = fs::read(&file).with_context(|| format!("cannot read {name}"))?;
    let hash = crate::hash::sha_256(&bytes);
    ensure!(hash == SHA_256, "{name} is not {FILE}: its SHA-256 is {hash}, not {SHA_256}");
    unpack(&bytes, folder)?;
    Ok(folder.join("usr/src/rustc-1.63.0"))
}

fn ask_apt(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder.join("lists/partial"))?;
    for request in [&["update"][..], &["download", PACKAGE]] {
        // With lists and a cache of our own, apt needs no root.
        let mut apt_get = Command::new("apt-get");
        apt_get.arg("-o").arg(format!("Dir::State::Lists={}/lists", folder.display()));
        apt_get.arg("-o").arg(format!("Dir::Cache={}", folder.display()));
        run_quietly(apt_get.args(request).current_dir(folder))?;
    }
    Ok(folder.join(FILE))
}

fn download(url: &str, folder: &Path) -> Result<PathBuf> {
    let mut curl =
        Command::new(find_program(&["curl"], "or download the file, and give its path")?);
    curl.args(["--fail", "--location", "--silent", "--show-error", "--create-dirs", "--url", url]);
    run_quietly(curl.arg("--output").arg(folder.join(FILE)))?;
    Ok(folder.join(FILE))
}

/// A .deb is an `ar` archive, with its files in a compressed `tar` one.
fn unpack(package: &[u8], folder: &Path) -> Result<()> {
    let mut members = ar::Archive::new(package);
    while let Some(member) = members.next_entry().transpose()? {
        if member.header().identifier() == b"data.tar.xz" {
            let files = lzma_rust2::XzReader::new(BufReader::new(member), true);
            return Ok(tar::Archive::new(files).unpack(folder)?);
        }
    }
    bail!("{FILE} holds no data.tar.xz")
}

#[cfg(test)]
mod tests {
    #[test]
    fn another_file_is_refused_before_it_is_opened() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(super::FILE);
        let refusal = || super::fetch_source(file.to_str(), folder.path()).unwrap_err().to_string();
        assert!(refusal().starts_with("cannot read"));
        std::fs::write(&file, "abc").unwrap();
        assert!(refusal().contains("its SHA-256 is ba7816bf8f01cfea"));
    }
}
