//! A crate's manifest, as cargo 1.63 can read it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value, toml};

pub const OLD_EDITION: &str = "2021";

/// What a crate for today's compiler takes for granted, and Rust 1.63 has behind a gate.
const FEATURES: &str = "const_float_bits_conv const_float_classify const_fn_floating_point_arithmetic \
    const_mut_refs const_slice_from_raw_parts core_ffi_c default_alloc_error_handler \
    generic_associated_types inline_const int_roundings label_break_value let_else \
    mixed_integer_ops raw_ref_op register_attr";

/// What `rustc-switch` adds to each crate, one to a line.
pub fn attributes() -> String {
    let features: String = FEATURES.split(' ').map(|name| format!("feature({name})\n")).collect();
    features + "register_attr(nvvm_internal)"
}

pub fn read(folder: &Path) -> Result<Table> {
    let path = folder.join("Cargo.toml");
    let parse = || -> Result<Table> { Ok(fs::read_to_string(&path)?.parse()?) };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

pub fn text<'a>(manifest: &'a Table, table: &str, key: &str) -> Option<&'a str> {
    manifest.get(table)?.get(key)?.as_str()
}

/// Writes what the library in `folder` needs of its manifest into a folder under `copies`, and returns
/// that. The same is done for each crate that it reaches by path, if that one's edition is too new.
pub fn copy_for_old_cargo(folder: &Path, copies: &Path, is_top: bool) -> Result<PathBuf> {
    let manifest = without_host(read(folder)?);
    let text = |table, key| text(&manifest, table, key);
    let package = text("package", "name").unwrap_or_default();
    let edition = text("package", "edition").filter(|year| *year <= OLD_EDITION);
    if !is_top && edition.is_some() {
        return Ok(folder.to_owned());
    }
    let copy = copies.join(package);
    if copy.exists() {
        return Ok(copy);
    }
    fs::create_dir_all(&copy)?;
    let absolute = |path: &str| folder.join(path).to_string_lossy().into_owned();
    let mut old = toml! {
        [package]
        name = package
        version = (text("package", "version").unwrap_or("0.0.0"))
        edition = (edition.unwrap_or(OLD_EDITION))
    };
    let has_script = manifest.get("package").and_then(|it| it.get("build")) != Some(&false.into());
    let script = has_script.then(|| absolute(text("package", "build").unwrap_or("build.rs")));
    if let (Some(script), Some(package)) =
        (script.filter(|script| Path::new(script).is_file()), old["package"].as_table_mut())
    {
        package.insert("build".into(), script.into());
    }
    for section in ["dependencies", "build-dependencies", "features", "target"] {
        if let Some(mut table) = manifest.get(section).cloned() {
            redirect_paths(&mut table, folder, copies);
            old.insert(section.into(), table);
        }
    }
    let mut library = manifest.get("lib").and_then(Value::as_table).cloned().unwrap_or_default();
    library.insert("path".into(), absolute(text("lib", "path").unwrap_or("src/lib.rs")).into());
    library.extend(is_top.then(|| ("crate-type".into(), vec!["cdylib", "rlib"].into())));
    old.insert("lib".into(), library.into());

    fs::write(copy.join("Cargo.toml"), old.to_string())?;
    Ok(copy)
}

/// Takes out what only the host's build of a crate needs: its dependencies, the build script that
/// compiles the kernels, and what its features say of those.
fn without_host(mut manifest: Table) -> Table {
    let is_host = |target: &str| target.replace(' ', "") == r#"cfg(not(target_os="cuda"))"#;
    let mut gone = Vec::new();
    if let Some(Value::Table(targets)) = manifest.get_mut("target") {
        let host = targets.iter().filter(|(target, _)| is_host(target));
        let tables = host.filter_map(|(_, tables)| tables.get("dependencies")?.as_table());
        gone.extend(tables.flat_map(Table::keys).cloned());
        targets.retain(|target, _| !is_host(target));
    }
    if manifest.get("build-dependencies").is_some_and(|all| all.get("warplab-build").is_some()) {
        manifest.remove("build-dependencies");
        if let Some(Value::Table(package)) = manifest.get_mut("package") {
            package.insert("build".into(), false.into());
        }
    }
    gone.retain(|name| manifest.get("dependencies").is_none_or(|all| all.get(name).is_none()));
    let needs_one = |entry: &Value| {
        let entry = entry.as_str().unwrap_or_default().trim_start_matches("dep:");
        gone.iter().any(|name| entry.split(['?', '/']).next() == Some(name))
    };
    let features = manifest.get_mut("features").and_then(Value::as_table_mut).into_iter().flatten();
    for entries in features.filter_map(|(_, entries)| entries.as_array_mut()) {
        entries.retain(|entry| !needs_one(entry));
    }
    manifest
}

fn redirect_paths(value: &mut Value, folder: &Path, copies: &Path) {
    for (key, inner) in value.as_table_mut().into_iter().flatten() {
        match inner {
            Value::String(path) if key == "path" => {
                // cargo is left to report a crate that is not there.
                let found = folder.join(&path);
                let found = copy_for_old_cargo(&found, copies, false).unwrap_or(found);
                *path = found.to_string_lossy().into_owned();
            }
            _ => redirect_paths(inner, folder, copies),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_of_the_host_reaches_the_old_cargo() {
        let whole = toml::toml! {
            package = { name = "app" }
            features = { default = ["gpu"], gpu = ["runtime/cuda", "dep:rand", "libm/arch"] }
            dependencies = { libm = "0.2" }
            build-dependencies = { warplab-build = "0.1" }
            [target."cfg(not(target_os = \"cuda\"))"]
            dependencies = { runtime = "1", rand = "1", libm = "0.2" }
        };
        let left = toml::toml! {
            package = { name = "app", build = false }
            features = { default = ["gpu"], gpu = ["libm/arch"] }
            dependencies = { libm = "0.2" }
            target = {}
        };
        assert_eq!(super::without_host(whole), left);
    }
}
