//! The crates that `warplab new` makes: `gpu/starter` with a copy of the kit inside it, or `gpu/starter-plain`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};
use warplab_build::Package;

use super::workspace;
use crate::error::{Error, Result};

macro_rules! files {
    ($folder:literal: $($path:literal)*) => {
        &[$(($path, include_str!(concat!("../../../gpu/", $folder, "/", $path)))),*]
    };
}

// Not whole folders, which might hold build output.
const STARTER: &[(&str, &str)] = files!("starter": "Cargo.toml" "src/lib.rs" "tests/verify.rs" "host/Cargo.toml" "host/src/main.rs");
const PLAIN: &[(&str, &str)] = files!("starter-plain": "Cargo.toml" "Cargo.lock" "src/lib.rs");
const KIT_MANIFESTS: &[(&str, &str)] = files!("kit": "Cargo.toml" "macros/Cargo.toml");
static KIT_SOURCES: [(&str, Dir); 2] = [
    ("src", include_dir!("$CARGO_MANIFEST_DIR/../gpu/kit/src")),
    ("macros/src", include_dir!("$CARGO_MANIFEST_DIR/../gpu/kit/macros/src")),
];
const KIT_FOLDER: &str = "warplab-kit";

type Files = Vec<(PathBuf, Vec<u8>)>;

/// Returns the package's name.
pub fn create(folder: &Path, is_plain: bool) -> Result<String> {
    let name = package_name(&std::path::absolute(folder).map_err(|error| refuse(folder, error))?);
    let (starter, kit) = if is_plain { (PLAIN, Vec::new()) } else { (STARTER, kit_files(folder)) };
    let own = starter.iter().map(|&(path, text)| {
        (
            folder.join(path),
            text.replace("starter", &name).replace("../kit", KIT_FOLDER).into_bytes(),
        )
    });
    let files = own.chain(kit).collect();
    write_crate(folder, files, &format!("target/\n/{name}.ptx\n"))?;
    Ok(name)
}

/// The copy of the kit for a crate in this folder.
pub fn kit_files(folder: &Path) -> Files {
    let kit = folder.join(KIT_FOLDER);
    let mut files: Files =
        KIT_MANIFESTS.iter().map(|&(path, text)| (kit.join(path), text.into())).collect();
    KIT_SOURCES.iter().for_each(|(path, sources)| gather(sources, &kit.join(path), &mut files));
    files
}

/// Writes nothing at all if one of the files is there. Adds a .gitignore if there is none.
pub fn write_crate(folder: &Path, mut files: Files, ignored: &str) -> Result<()> {
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(refuse(folder, format!("{} is there already", taken.display())));
    }
    let ignore = Some(folder.join(".gitignore")).filter(|path| path.symlink_metadata().is_err());
    files.extend(ignore.map(|path| (path, ignored.into())));
    let is_new = !folder.exists();
    if let Err(error) = join_workspace(folder, &mut files) {
        // Even empty, it would count as a broken member.
        if is_new {
            fs::remove_dir(folder).ok();
        }
        return Err(refuse(folder, error));
    }
    crate::files::create_all(&files).map_err(|error| refuse(folder, error))
}

/// Makes a member of the crate, if a workspace claims it. That has room for only one copy of the kit.
fn join_workspace(folder: &Path, files: &mut Files) -> io::Result<()> {
    let manifest = files.iter_mut().find(|(path, _)| *path == folder.join("Cargo.toml"));
    let Some((_, manifest)) = manifest else { return Ok(()) };
    let Some(workspace) = workspace::claiming(folder)? else { return Ok(()) };

    let text = String::from_utf8_lossy(manifest).into_owned();
    let is_namesake = |it: &&Package| text.contains(&format!("[package]\nname = \"{}\"", it.name));
    if let Some(Package { name, .. }) = workspace.packages.iter().find(is_namesake) {
        return Err(io::Error::other(format!("its workspace has a crate called `{name}` already")));
    }
    let tables = text.split_inclusive("\n\n").filter(|table| !table.starts_with("[workspace]"));
    let text = tables.collect::<String>().trim_end().to_owned() + "\n";
    let Some(kit) = workspace.packages.iter().find(|package| package.name == KIT_FOLDER) else {
        *manifest = text.into();
        return Ok(());
    };
    let path = workspace::relative_path(folder, &kit.manifest.with_file_name(""))?;
    *manifest = text.replace(&format!("\"{KIT_FOLDER}\""), &format!("{path:?}")).into();
    files.retain(|(path, _)| !path.starts_with(folder.join(KIT_FOLDER)));
    Ok(())
}

fn refuse(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot make {}: {cause}", folder.display()))
}

fn gather(sources: &Dir, to: &Path, files: &mut Files) {
    files.extend(sources.files().map(|file| (to.join(file.path()), file.contents().to_vec())));
    sources.dirs().for_each(|inner| gather(inner, to, files));
}

/// The folder's name, as far as cargo takes it and nothing else in the build has it.
fn package_name(folder: &Path) -> String {
    const TAKEN: &str = "kit warplab-kit warplab-kit-macros bytemuck cuda_std cuda-std libm proc-macro2 quote syn \
        unicode-ident core alloc std test crate self super";
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("-");
    match name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !TAKEN.split(' ').any(|taken| taken == name)
    {
        true => name,
        false => ["kernels"].into_iter().chain(words).collect::<Vec<_>>().join("-"),
    }
}
