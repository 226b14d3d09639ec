//! Edits to warplab's own manifests. In those, an empty line ends each table and nothing else.

const WORKSPACE: &str = include_str!("../../../Cargo.toml");

/// The tables that cargo heeds only at the root of a workspace.
const OF_THE_ROOT: [&str; 3] = ["[workspace]", "[patch.", "[profile."];

/// Of a crate that is copied out of the checkout. It inherits nothing, and has no tests, which a
/// workspace that took it for a member would otherwise run.
pub fn standalone(manifest: &str) -> String {
    let inherited = tables(WORKSPACE).find(|table| is_one_of(table, &["[workspace.package]"]));
    let resolve = |line| {
        let Some(key) = str::strip_suffix(line, ".workspace = true") else { return line };
        let is_it = |setting: &&str| setting.split(' ').next() == Some(key);
        inherited.unwrap_or_default().lines().find(is_it).unwrap_or(line)
    };
    let kept = without(manifest, &["[dev-dependencies]", "[lints]", "[[test]]", "[[example]]"]);
    let lines = kept
        .lines()
        .filter(|line| !line.starts_with("workspace = ") && !line.starts_with("readme"));
    let mut text: String = lines.flat_map(|line| [resolve(line), "\n"]).collect();
    if !text.contains("\n[lib]\n") {
        text += "\n[lib]\n";
    }
    text.replace("\n[lib]\n", "\n[lib]\ntest = false\ndoctest = false\nbench = false\n")
}

/// Of a crate that joins somebody's workspace. What belongs at the root stays as a comment, and until
/// it is there, cust cannot be built.
pub fn as_member(manifest: &str) -> String {
    let mut text = without(manifest, &OF_THE_ROOT).replace(", features = [\"cuda\"]", "");
    let moved: String = tables(manifest).filter(|it| is_one_of(it, &OF_THE_ROOT[1..])).collect();
    if !moved.is_empty() {
        text += "\n# Move what follows to the workspace's own Cargo.toml, with its path as seen from there.\n\
                 # Then give warplab-runtime `features = [\"cuda\"]`, without which it uses no GPU.\n#\n";
        text.extend(moved.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n"));
    }
    text
}

fn without(manifest: &str, headings: &[&str]) -> String {
    let kept: String = tables(manifest).filter(|table| !is_one_of(table, headings)).collect();
    kept.trim_end().to_owned() + "\n"
}

/// Each with the comment above it.
fn tables(manifest: &str) -> impl Iterator<Item = &str> {
    manifest.split_inclusive("\n\n")
}

fn is_one_of(table: &str, headings: &[&str]) -> bool {
    let heading = table.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
    headings.iter().any(|start| heading.starts_with(start))
}
