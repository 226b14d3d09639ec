//! Running other programs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs a command and returns what it printed. If it fails, the error ends with its last lines.
pub fn run_quietly(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let lines: Vec<&str> = printed.lines().collect();
    let ending = lines[lines.len().saturating_sub(40)..].join("\n");
    ensure!(output.status.success(), "{program} failed ({}):\n{ending}", output.status);
    Ok(printed)
}

/// Finds the first of `names` on PATH.
pub fn find_program(names: &[&str], how_to_get_it: &str) -> Result<PathBuf> {
    names.iter().find_map(|name| which::which(name).ok()).with_context(|| {
        format!("the toolchain needs {} on PATH: {how_to_get_it}", names.join(" or "))
    })
}
