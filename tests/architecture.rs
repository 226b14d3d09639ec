//! The invariants of docs/architecture.md that the compiler does not keep.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::checkout;

/// Each Rust file under a folder, without its comments and its tests.
fn code_under(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in fs::read_dir(checkout().join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().is_some_and(|name| name == "tests" || name == "testing") {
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
        ["warplab_sim", "crate::cuda", "::simulator", "::device::", "::on_gpu", "::catalogue"];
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
            &[&own, "catalogue.rs", "api", "bench/library.rs", "tune"],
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

/// A module's path from the root of its crate.
type Module = Vec<String>;

/// The paths at the start of `code`, with the braces of a `use` multiplied out, and what follows them.
fn paths_at(code: &str) -> (Vec<Module>, &str) {
    let code = code.trim_start();
    if let Some(mut rest) = code.strip_prefix('{') {
        let mut all = Vec::new();
        while !rest.starts_with('}') {
            let (paths, after) = paths_at(rest.trim_start_matches(','));
            all.extend(paths);
            rest = &after[after.find([',', '}']).unwrap()..];
        }
        return (all, &rest[1..]);
    }
    let end = code.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let (word, rest) = code.split_at(end.unwrap_or(code.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![vec![]], rest), paths_at);
    (tails.into_iter().map(|tail| [vec![word.to_owned()], tail].concat()).collect(), rest)
}

/// For each module, the siblings that it or one of its descendants imports from.
fn imports_under(root: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let module_of = |path: &Path| -> Module {
        let path = path.strip_prefix(checkout().join(root)).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        names.filter(|name| !["mod", "lib", "main"].contains(&name.as_str())).collect()
    };
    let files = code_under(root.as_ref()).into_iter();
    let modules: BTreeMap<_, _> = files.map(|(path, code)| (module_of(&path), code)).collect();
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (module, code) in &modules {
        let starts = ["crate::", "super::"].iter().flat_map(|word| code.match_indices(word));
        let whole = starts.filter(|&(start, _)| !code[..start].ends_with(':'));
        for path in whole.flat_map(|(start, _)| paths_at(&code[start..]).0) {
            let mut target = module.clone();
            for name in path {
                match name.as_str() {
                    "crate" => target.clear(),
                    "super" => _ = target.pop(),
                    _ => target.push(name),
                }
            }
            if let Some(fork) = module.iter().zip(&target).position(|(ours, theirs)| ours != theirs)
            {
                imports
                    .entry(module[..=fork].to_vec())
                    .or_default()
                    .insert(target[..=fork].to_vec());
            }
        }
    }
    imports
}

#[test]
fn sibling_modules_import_each_other_in_no_ring() {
    let crates =
        ["ptx", "build", "sim", "estimate", "runtime", "ops", "driver", "driver/shim", "."]
            .map(|it| format!("host/{it}"));
    for root in
        crates.iter().map(String::as_str).chain(["gpu", "gpu/kit", "gpu/kit/macros", "xtask"])
    {
        let mut imports = imports_under(&format!("{root}/src"));
        assert!(!imports.is_empty(), "{root}");
        // Takes away the modules that import none of those left, until only rings can remain.
        while let Some(free) =
            imports.iter().find(|(_, names)| !names.iter().any(|name| imports.contains_key(name)))
        {
            imports.remove(&free.0.clone());
        }
        assert!(imports.is_empty(), "in {root}: {:?}", imports.keys());
    }
}

#[test]
fn the_reading_path_is_as_short_as_it_says() {
    let page = fs::read_to_string(checkout().join("docs/architecture.md")).unwrap();
    let rows =
        page.lines().filter(|line| line.chars().nth(2).is_some_and(|it| it.is_ascii_digit()));
    let mut files = Vec::new();
    for row in rows.filter(|line| line.starts_with('|')) {
        let cell = row.trim_end_matches(" |").rsplit('|').next().unwrap();
        match cell.split('`').skip(1).step_by(2).collect::<Vec<_>>()[..] {
            [folder] => files.extend(code_under(folder.as_ref()).into_iter().map(|(path, _)| path)),
            [folder, ref names @ ..] => {
                files.extend(names.iter().map(|it| checkout().join(folder).join(it)))
            }
            [] => panic!("{row}"),
        }
    }
    let lines = |path: &PathBuf| fs::read_to_string(path).unwrap().lines().count();
    let total: usize = files.iter().map(lines).sum();
    assert!((5000..9000).contains(&total) && page.contains("under 9,000 lines"), "{total}");
    for (path, _) in code_under("gpu/src/course".as_ref()) {
        assert!(lines(&path) <= 150 || path.ends_with("course/mod.rs"), "{}", path.display());
    }
}
