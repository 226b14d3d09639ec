//! The crates that `warplab new` makes: `gpu/starter` with copies of the crates that it needs, or
//! `gpu/starter-plain`.

use std::path::Path;
use std::{fs, io};

use warplab_build::Package;

use super::copies::{self, Files, KIT_FOLDER};
use super::{manifest, workspace};
use crate::error::{Error, Result};

macro_rules! files {
    ($folder:literal: $($path:literal)*) => {
        &[$(($path, include_str!(concat!("../../../gpu/", $folder, "/", $path)))),*]
    };
}

// Not whole folders, which might hold build output.
const STARTER: &[(&str, &str)] =
    files!("starter": "Cargo.toml" "build.rs" "src/lib.rs" "src/main.rs" "tests/tiled.rs");
const PLAIN: &[(&str, &str)] = files!("starter-plain": "Cargo.toml" "Cargo.lock" "src/lib.rs");
/// cargo drops what a crate does not need of it, and keeps the versions that warplab is tested with.
const LOCK: &str = include_str!("../../../Cargo.lock");

/// Stands for the root of the checkout in a new crate.
const COPIES: &str = "warplab-crates";
/// A course needs only the kit.
pub const LONE_KIT: &str = "warplab-kit";

pub struct Created {
    /// That of the package.
    pub name: String,
    /// Whether it joined a workspace around it.
    pub is_member: bool,
}

pub fn create(folder: &Path, is_plain: bool) -> Result<Created> {
    let name = package_name(&std::path::absolute(folder).map_err(|error| refuse(folder, error))?);
    let own = if is_plain { PLAIN } else { STARTER }.iter().map(|&(path, text)| {
        let name = if path.ends_with(".rs") { name.replace('-', "_") } else { name.clone() };
        let text = text.replace("../..", COPIES).replace("starter", &name);
        (folder.join(path), text.into_bytes())
    });
    let mut files: Files = own.collect();
    if !is_plain {
        files.push((folder.join("Cargo.lock"), LOCK.into()));
        files.extend(copies::kit(&folder.join(COPIES).join(KIT_FOLDER)));
        files.extend(copies::host(&folder.join(COPIES)));
    }
    let is_member = write_crate(folder, files, &format!("target/\n/{name}.ptx\n"))?;
    Ok(Created { name, is_member })
}

/// The copy of the kit for a course in this folder.
pub fn kit_files(folder: &Path) -> Files {
    copies::kit(&folder.join(LONE_KIT))
}

/// Writes nothing at all if one of the files is there. Adds a .gitignore if there is none. Returns
/// whether the crate joined a workspace.
pub fn write_crate(folder: &Path, mut files: Files, ignored: &str) -> Result<bool> {
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(refuse(folder, format!("{} is there already", taken.display())));
    }
    let ignore = Some(folder.join(".gitignore")).filter(|path| path.symlink_metadata().is_err());
    files.extend(ignore.map(|path| (path, ignored.into())));
    let is_new = !folder.exists();
    let is_member = join_workspace(folder, &mut files).map_err(|error| {
        // Even empty, it would count as a broken member.
        if is_new {
            fs::remove_dir(folder).ok();
        }
        refuse(folder, error)
    })?;
    crate::files::create_all(&files).map_err(|error| refuse(folder, error))?;
    Ok(is_member)
}

/// Makes a member of the crate, if a workspace claims it.
fn join_workspace(folder: &Path, files: &mut Files) -> io::Result<bool> {
    let own = files.iter().position(|(path, _)| *path == folder.join("Cargo.toml"));
    let Some(own) = own else { return Ok(false) };
    let Some(workspace) = workspace::claiming(folder)? else { return Ok(false) };

    let text = manifest::as_member(&String::from_utf8_lossy(&files[own].1));
    let is_namesake = |it: &&Package| text.contains(&format!("[package]\nname = \"{}\"", it.name));
    if let Some(Package { name, .. }) = workspace.packages.iter().find(is_namesake) {
        return Err(io::Error::other(format!("its workspace has a crate called `{name}` already")));
    }
    files[own].1 = text.into();
    files.retain(|(path, _)| *path != folder.join("Cargo.lock"));

    // A workspace has room for only one copy of each crate. The host's come and go together.
    let kit = format!("{COPIES}/{KIT_FOLDER}");
    for (package, copy, depth) in
        [("warplab-kit", LONE_KIT, 1), ("warplab-kit", &kit, 1), ("warplab-runtime", COPIES, 3)]
    {
        let theirs = workspace.packages.iter().find(|it| it.name == package);
        if let Some(theirs) = theirs.and_then(|it| it.manifest.ancestors().nth(depth)) {
            share(&folder.join(copy), theirs, files)?;
        }
    }
    Ok(true)
}

/// Leaves a copy out, and leads the manifests' paths into it to the workspace's own instead.
fn share(copy: &Path, theirs: &Path, files: &mut Files) -> io::Result<()> {
    let (copy, theirs) = (workspace::resolve(copy)?, workspace::resolve(theirs)?);
    let mut kept = Vec::new();
    for (path, mut bytes) in files.drain(..) {
        let resolved = workspace::resolve(&path)?;
        if resolved.starts_with(&copy) {
            continue;
        }
        if let Some(folder) = resolved.parent().filter(|_| path.ends_with("Cargo.toml")) {
            let [from, to] = [&copy, &theirs].map(|it| workspace::relative_path(folder, it));
            let text = String::from_utf8_lossy(&bytes);
            bytes = text.replace(&format!("path = \"{from}"), &format!("path = \"{to}")).into();
        }
        kept.push((path, bytes));
    }
    *files = kept;
    Ok(())
}

fn refuse(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot make {}: {cause}", folder.display()))
}

/// The folder's name, as far as cargo and Rust take it, and nothing else in the build has it.
fn package_name(folder: &Path) -> String {
    const TAKEN: &str = "kit bytemuck cuda_std cuda-std libm proc-macro2 quote syn unicode-ident \
        find_cuda_helper core alloc std test build deps examples incremental \
        abstract as async await become box break const continue crate do dyn else enum extern false final \
        fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
        struct super trait true try type typeof unsafe unsized use virtual where while yield";
    const OURS: &str = "build estimate kernels kit kit-macros ops ptx runtime sim";
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("-");
    let is_ours = OURS.split(' ').any(|ours| name.replace('_', "-") == format!("warplab-{ours}"));
    match name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !is_ours
        && !TAKEN.split(' ').any(|taken| taken == name)
    {
        true => name,
        false => ["kernels"].into_iter().chain(words).collect::<Vec<_>>().join("-"),
    }
}
