//! Runs the commands in the README and the docs, and holds them against the output printed there.
//!
//! In a `console` block, `$ ` starts a command, and the lines under it are its stdout and stderr.
//! A line of `...` stands for any lines. The commands of a page run in order, in an empty folder
//! with links to `gpu/` and `host/`, on the simulator. A `console stock` block needs `rust-src`, and a
//! `console toolchain` block the GPU toolchain. A `rust PATH` block is written to that file, and
//! a `rust from=PATH` block is an excerpt of that file of the checkout, with `// ...` for a gap.
//!
//! `UPDATE_DOCS=1 cargo test docs` rewrites every output that does not match.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, checkout};

fn pages(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { pages(&path) } else { vec![path] };
    paths.flat_map(within).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

fn all_pages() -> Vec<PathBuf> {
    [vec![checkout().join("README.md")], pages(&checkout().join("docs"))].concat()
}

fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match (expected, actual) {
        ([], rest) => rest.is_empty(),
        (["...", rest @ ..], _) => {
            (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..]))
        }
        ([line, rest @ ..], [other, others @ ..]) => line == other && matches(rest, others),
        (_, []) => false,
    }
}

/// Returns how many commands ran.
fn run_blocks(page: &Path, fence: &str, mismatches: &mut Vec<String>) -> usize {
    let folder = Folder::new();
    #[cfg(unix)]
    for name in ["gpu", "host"] {
        std::os::unix::fs::symlink(checkout().join(name), folder.path(name)).unwrap();
    }
    // The `cargo xtask` alias exists only inside the checkout.
    let manifest = checkout().join("Cargo.toml").display().to_string();
    let xtask = format!(
        "{} run -q -p xtask --manifest-path {} --",
        env!("CARGO"),
        shlex::try_quote(&manifest).unwrap()
    );

    // Kernel crates share this folder, so that `core` is compiled once.
    let shared = shlex::try_quote(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut setting = if fence.ends_with("stock") {
        format!("export CARGO_TARGET_DIR={shared}")
    } else {
        ":".into()
    };

    // The docs show what a machine with no CUDA toolkit prints, where registers are estimated.
    assert!(folder.shell("mkdir .bin && ln -s $(type -P false) .bin/ptxas").status.success());
    setting += "; PATH=$PWD/.bin:$PATH";

    let text = fs::read_to_string(page).unwrap();
    let (mut lines, mut updated, mut in_block, mut ran) =
        (text.lines().peekable(), String::new(), false, 0);
    // A file is for the commands of the block before it.
    let mut is_of_this_fence = false;
    while let Some(line) = lines.next() {
        is_of_this_fence = line == fence || (is_of_this_fence && !line.starts_with("```console"));
        updated += &format!("{line}\n");
        if let Some(path) = line.strip_prefix("```rust ").filter(|_| is_of_this_fence)
            && !path.starts_with("from=")
        {
            let code: Vec<&str> = lines.clone().take_while(|line| *line != "```").collect();
            folder.write(path, code.join("\n"));
        }
        in_block = line == fence || (in_block && line != "```");
        let Some(command) = line.strip_prefix("$ ").filter(|_| in_block) else { continue };
        let is_output = |line: &&str| !line.starts_with("$ ") && *line != "```";
        let expected: Vec<&str> = std::iter::from_fn(|| lines.next_if(is_output)).collect();
        let output = folder
            .shell(&format!("{setting}; exec 2>&1; {}", command.replace("cargo xtask", &xtask)));
        let output = String::from_utf8(output.stdout).unwrap();
        let actual: Vec<&str> = output.trim_end().lines().map(str::trim_end).collect();
        let is_right = matches(&expected, &actual);
        if !is_right {
            mismatches.push(format!("{}: `{command}` prints\n{output}", page.display()));
        }
        updated.extend(
            if is_right { expected } else { actual }.iter().map(|line| format!("{line}\n")),
        );
        if command.starts_with("cd ") {
            setting += &format!("; {command}");
        }
        ran += 1;
    }
    if updated != text && std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(page, updated).unwrap();
    }
    ran
}

fn run_all(fence: &str) {
    let mut mismatches = Vec::new();
    let ran: usize = all_pages().iter().map(|page| run_blocks(page, fence, &mut mismatches)).sum();
    assert!(ran > 0 && mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
#[cfg_attr(windows, ignore = "the docs' commands are for bash")]
fn commands_print_what_the_docs_say() {
    run_all("```console");
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_commands_print_what_the_docs_say() {
    run_all("```console stock");
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_is_compiled_and_verified() {
    run_all("```console toolchain");
}

#[test]
fn excerpts_are_in_the_source_and_the_guide_has_no_other_untested_code() {
    for page in all_pages() {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```").skip(1).step_by(2) {
            let (fence, code) = block.split_once('\n').unwrap();
            let is_in_guide = page.parent().unwrap().ends_with("guide");
            assert!(fence != "rust" || !is_in_guide, "{} has\n{code}", page.display());
            let Some(path) = fence.strip_prefix("rust from=") else { continue };
            // The guide's reader has a copy of the starter from `warplab new mine`.
            let source =
                fs::read_to_string(checkout().join(path)).unwrap().replace("starter", "mine");
            let source: Vec<&str> = source.lines().map(str::trim).collect();
            let lines =
                code.lines().map(str::trim).map(|it| if it == "// ..." { "..." } else { it });
            let excerpt: Vec<&str> = ["..."].into_iter().chain(lines).chain(["..."]).collect();
            assert!(matches(&excerpt, &source), "{}: {path} lacks\n{code}", page.display());
        }
    }
}

#[test]
fn links_lead_to_files() {
    for page in all_pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        for (_, rest) in prose.match_indices("](").map(|(at, _)| prose.split_at(at + 2)) {
            let target = rest.split([')', '#']).next().unwrap();
            let exists = target.starts_with("http")
                || page.with_file_name(target).exists()
                || target.is_empty();
            assert!(exists, "{} links to {target}", page.display());
        }
    }
}
