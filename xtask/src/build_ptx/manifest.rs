//! A crate's manifest, as cargo 1.63 can read it.

use std::path::Path;

use toml::{Table, Value, toml};

/// What a crate for today's compiler takes for granted, and Rust 1.63 has behind a gate.
const FEATURES: [&str; 8] = [
    "default_alloc_error_handler",
    "generic_associated_types",
    "inline_const",
    "int_roundings",
    "label_break_value",
    "let_else",
    "raw_ref_op",
    "register_attr",
];

/// What `rustc-switch` adds to each crate, one to a line.
pub fn attributes() -> String {
    FEATURES.map(|name| format!("feature({name})\n")).concat() + "register_attr(nvvm_internal)"
}

/// Keeps only what the library needs. It is for another folder, so its paths are made absolute.
pub fn for_old_cargo(
    manifest: &Value,
    folder: &Path,
    package: &str,
    library: &str,
    root: &Path,
) -> Table {
    let absolute = |path: &Path| folder.join(path).to_string_lossy().into_owned();
    let get = |table: &str, key: &str| manifest.get(table)?.get(key);
    let edition = get("package", "edition").and_then(Value::as_str).filter(|year| *year < "2021");
    let (edition, root) = (edition.unwrap_or("2021"), absolute(root));
    let mut old = toml! {
        [package]
        name = package
        version = "0.0.0"
        edition = edition

        [lib]
        name = library
        path = root
        crate-type = ["cdylib", "rlib"]
    };
    let script = get("package", "build").map_or(Some("build.rs"), Value::as_str).map(Path::new);
    if let (Some(script), Some(package)) =
        (script.filter(|script| folder.join(script).is_file()), old["package"].as_table_mut())
    {
        package.insert("build".into(), absolute(script).into());
    }
    for section in ["dependencies", "build-dependencies", "features", "target"] {
        old.extend(manifest.get(section).map(|table| (section.to_owned(), table.clone())));
    }
    old.iter_mut().for_each(|(_, section)| make_paths_absolute(section, &absolute));
    old
}

fn make_paths_absolute(value: &mut Value, absolute: &dyn Fn(&Path) -> String) {
    for (key, inner) in value.as_table_mut().into_iter().flatten() {
        match inner {
            Value::String(path) if key == "path" => *path = absolute(Path::new(path)),
            _ => make_paths_absolute(inner, absolute),
        }
    }
}
