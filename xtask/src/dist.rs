//! `cargo xtask dist`: an archive of the binary, the licences and shell completions.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::root;

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "warplab.bash"), ("zsh", "_warplab"), ("fish", "warplab.fish")];

/// Prints the archive's path.
pub fn run() -> Result<()> {
    cargo(&["build", "--release", "--package", "host"])?;
    let metadata =
        cargo(&["metadata", "--format-version", "1", "--filter-platform", "host-tuple"])?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let target = Path::new(metadata["target_directory"].as_str().context("no target folder")?);

    let staging = tempfile::tempdir()?;
    let name = format!("warplab-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let folder = staging.path().join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    let program = format!("warplab{EXE_SUFFIX}");
    let binary = folder.join(&program);
    fs::copy(target.join("release").join(program), &binary)?;
    for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        fs::copy(root().join(file), folder.join(file))?;
    }
    fs::write(folder.join("LICENSE-THIRD-PARTY"), third_party_licences(&metadata)?)?;
    for (shell, file) in COMPLETIONS {
        let script = stdout(Command::new(&binary).args(["completions", shell]))?;
        fs::write(folder.join("completions").join(file), script)?;
    }

    fs::create_dir_all(target.join("dist"))?;
    let archive = target.join("dist").join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    // The tar of macOS and Windows is not GNU's, and lacks these.
    if OS == "linux" {
        tar.args(["--owner=0", "--group=0", "--sort=name"]);
    }
    tar.arg("-czf").arg(&archive).arg(&name);
    stdout(tar.current_dir(&staging))?;
    println!("{}", archive.display());
    Ok(())
}

/// The licence files of every crate that is linked into the binary.
fn third_party_licences(metadata: &Value) -> Result<String> {
    let linked =
        cargo(&["tree", "--package=host", "--edges=normal,no-proc-macro", "--prefix=none"])?;
    let mut text = String::new();
    for package in metadata["packages"].as_array().context("no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let id = format!("{} v{}", field("name"), field("version"));
        if package["source"].is_null() || !linked.lines().any(|line| line == id) {
            continue;
        }
        text += &format!("==== {id}: {} ====\n\n", field("license"));
        let folder = Path::new(field("manifest_path")).with_file_name("");
        for entry in walkdir::WalkDir::new(folder).max_depth(1).sort_by_file_name() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_uppercase();
            let is_licence =
                ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start));
            if is_licence && entry.file_type().is_file() {
                text += &format!("{}\n", String::from_utf8_lossy(&fs::read(entry.path())?));
            }
        }
    }
    Ok(text)
}

fn cargo(arguments: &[&str]) -> Result<String> {
    stdout(Command::new(env!("CARGO")).current_dir(root()).args(arguments).arg("--locked"))
}

/// Progress and errors go through to the terminal.
fn stdout(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
