//! The invariants of docs/architecture.md that the compiler does not keep.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::checkout;

/// Each Rust file under a folder, without its comments and its tests.
fn code_under(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in fs::read_dir(checkout().join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().is_some_and(|name| name == "tests") {
            continue;
        } else if path.is_dir() {
            files.extend(code_under(&path));
        } else if path.extension().is_some_and(|end| end == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>();
            files.push((path, code.join("\n")));
        }
    }
    files
}

#[track_caller]
fn never_mentions(folder: &str, except: &[&str], words: &[&str]) {
    let files = code_under(folder.as_ref());
    assert!(!files.is_empty());
    for (path, code) in files {
        let is_excused =
            except.iter().any(|part| path.starts_with(checkout().join(folder).join(part)));
        let word = words.iter().find(|word| !is_excused && code.contains(*word));
        assert_eq!(word, None, "in {}", path.display());
    }
}

#[test]
fn ops_knows_no_backend() {
    let backends =
        ["warplab_sim", "crate::cuda", "::simulator", "::device::", "::backend", "::catalogue"];
    never_mentions("host/src/ops", &[], &backends);
}

#[test]
fn only_the_catalogue_and_the_librarys_shorthands_name_an_operation() {
    let folders =
        fs::read_dir(checkout().join("host/src/ops")).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let own = format!("ops/{name}");
        never_mentions(
            "host/src",
            &[&own, "catalogue.rs", "api", "tune"],
            &[&format!("ops::{name}")],
        );
    }
}

#[test]
fn no_kernel_repeats_its_block_size_in_its_launch_bounds() {
    let literals = ('1'..='9').map(|digit| format!("launch_bounds({digit}")).collect::<Vec<_>>();
    never_mentions("gpu/src", &[], &literals.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn all_inline_assembly_is_in_the_kit() {
    never_mentions("gpu/src", &[], &["asm!"]);
}

#[test]
fn only_views_prints() {
    never_mentions("host/src", &["views"], &["print!", "println!", "stdout()", "stderr()"]);
}

#[test]
fn neighbours_import_each_other_in_no_ring() {
    for folder in [
        "host/src/cli",
        "host/src/cli/args",
        "host/src/views",
        "host/sim/src/machine",
        "host/sim/src/checks",
    ] {
        let mut imports = BTreeMap::new();
        for (path, code) in code_under(folder.as_ref()) {
            if path.parent() == Some(&checkout().join(folder)) {
                let paths =
                    code.split("super::").skip(1).map(|rest| match rest.strip_prefix('{') {
                        Some(list) => list.split('}').next().unwrap(),
                        None => rest.split([':', ';']).next().unwrap(),
                    });
                let names: Vec<_> = paths
                    .flat_map(|list| list.split(','))
                    .map(|name| name.trim().to_owned())
                    .collect();
                imports.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), names);
            }
        }
        // Takes away the files that import none of those left, until only rings can remain.
        while let Some(free) =
            imports.iter().find(|(_, names)| !names.iter().any(|name| imports.contains_key(name)))
        {
            imports.remove(&free.0.clone());
        }
        assert!(imports.is_empty(), "in {folder}: {imports:?}");
    }
}
