//! Dependencies from crates.io, which cargo 1.63 cannot reach.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::manifest::{self, OLD_EDITION};
use crate::process::{run_quietly, todays_cargo};
use crate::toolchain::{Toolchain, allow_changes};

/// Adds to the vendored crates what the package in the work folder needs, if they lack any of it.
pub fn fetch_missing(toolchain: &Toolchain) -> Result<()> {
    let work = toolchain.work_folder();
    if run_quietly(toolchain.old_cargo()?.args(["fetch", "--offline"]).current_dir(&work)).is_ok() {
        return Ok(());
    }
    let fetched = tempfile::tempdir_in(&work)?;
    let mut cargo = todays_cargo();
    // Of the versions that fit, it takes the newest that still claims to support Rust 1.63.
    cargo.env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback");
    cargo.args(["vendor", "--versioned-dirs", "--manifest-path"]).arg(work.join("Cargo.toml"));
    run_quietly(cargo.arg(fetched.path()))?;
    for entry in fs::read_dir(fetched.path())? {
        add(&entry?.path(), &toolchain.vendored())?;
    }
    Ok(())
}

fn add(fetched: &Path, vendored: &Path) -> Result<()> {
    let mut manifest = manifest::read(fetched)?;
    let package = manifest.get_mut("package").and_then(|package| package.as_table_mut());
    let package = package.context("a downloaded crate names no package")?;
    let name = package.get("name").and_then(|name| name.as_str()).unwrap_or_default();
    let target = vendored.join(fetched.file_name().unwrap_or_default());
    // The toolchain's own crates have no version in their folders' names.
    let is_ours = manifest::read(&vendored.join(name))
        .is_ok_and(|ours| ours["package"].get("version") == package.get("version"));
    if is_ours || target.exists() {
        return Ok(());
    }
    // cargo reads every vendored manifest, so one that is too new would stop all builds.
    package.remove("resolver");
    if package.get("edition").and_then(|year| year.as_str()) > Some(OLD_EDITION) {
        package.insert("edition".into(), OLD_EDITION.into());
    }
    for targets in ["bin", "example", "test", "bench"] {
        manifest.remove(targets);
    }
    fs::write(fetched.join("Cargo.toml"), manifest.to_string())?;
    allow_changes(fetched)?;
    Ok(fs::rename(fetched, target)?)
}

/// The line of `manifest` that asks for a dependency of which cargo's `error` speaks.
pub fn line_to_blame(manifest: &str, error: &str) -> Option<usize> {
    error.split('`').skip(1).step_by(2).find_map(|quoted| {
        let name = quoted.split(' ').next()?;
        let asks = |line: &str| {
            let key = line.split(['=', ']']).next().unwrap_or_default().trim();
            key == name || key.ends_with(&format!("dependencies.{name}"))
        };
        Some(1 + manifest.lines().position(asks).filter(|_| !name.is_empty())?)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_dependency_that_cargo_names_is_found_in_the_manifest() {
        let manifest = "[dependencies]\nglam = '1'\n\n[dependencies.glm]\nversion = '1'\n";
        let blame = |error| super::line_to_blame(manifest, error);
        assert_eq!(blame("no version for `glam = \"^1\"`, which `mine v0.0.0` requires"), Some(2));
        assert_eq!(blame("package `mine v0.0.0`: no matching package named `glm`"), Some(4));
        assert_eq!(blame("cannot reach `crates-io`"), None);
    }
}
