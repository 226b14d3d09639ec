//! What went into a build, from the dep-info files that cargo and rustc leave.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Whatever could make the next build differ from this one.
#[derive(Default)]
pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// Those that `env!` and `option_env!` read.
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// Of the static library `name`, which cargo has just built in this folder.
    pub fn of(built: &Path, name: &str) -> Option<Self> {
        let rule = [format!("lib{name}.d"), format!("{name}.d")];
        let rule = rule.iter().find_map(|file| fs::read_to_string(built.join(file)).ok())?;
        // cargo's rule leaves the variables out, and rustc's for each crate has them.
        let others = fs::read_dir(built.join("deps")).ok()?.flatten().map(|entry| entry.path());
        let others = others.filter(|path| path.extension().is_some_and(|end| end == "d"));
        let others: String = others.filter_map(|path| fs::read_to_string(path).ok()).collect();
        Some(Self {
            files: prerequisites(&rule).collect(),
            variables: variables(&others).collect(),
        })
    }
}

/// Of a Makefile rule, in which a path's spaces are escaped.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    let paths = rule.split_whitespace().skip(1).map(|path| path.replace('\0', " ").into());
    paths.collect::<Vec<_>>().into_iter()
}

fn variables(rules: &str) -> impl Iterator<Item = String> {
    rules
        .lines()
        .filter_map(|line| Some(line.strip_prefix("# env-dep:")?.split('=').next()?.into()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_may_have_spaces_and_variables_may_be_unset() {
        let files = super::prerequisites("/my\\ app/libapp.a: /my\\ app/lib.rs C:\\kit.rs\n");
        assert!(files.eq(["/my app/lib.rs", "C:\\kit.rs"].map(std::path::PathBuf::from)));
        assert!(super::variables("a.rs:\n# env-dep:TILE=a=b\n# env-dep:N\n").eq(["TILE", "N"]));
    }
}
