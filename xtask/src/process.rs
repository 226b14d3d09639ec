//! Running other programs.

use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a command and returns what it printed. If it fails, the error ends with its last lines.
pub fn run_quietly(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    require_success(&program, output.status, &printed)?;
    Ok(printed)
}

/// Runs cargo, and shows only its progress bar: in place on a terminal, and in a log at each tenth.
pub fn run_with_progress(cargo: &mut Command) -> Result<()> {
    cargo.env("CARGO_TERM_PROGRESS_WHEN", "always").env("CARGO_TERM_PROGRESS_WIDTH", "72");
    let mut child = cargo.stderr(Stdio::piped()).spawn().context("cannot start cargo")?;
    let stderr = BufReader::new(child.stderr.take().expect("it is piped"));
    let (mut printed, mut shown, on_terminal) = (String::new(), None, io::stderr().is_terminal());
    for piece in stderr.split(b'\r') {
        let piece = String::from_utf8_lossy(&piece?).into_owned();
        let (lines, bar) = piece.rsplit_once('\n').unwrap_or(("", &piece));
        printed.extend(lines.split_terminator('\n').flat_map(|line| [line, "\n"]));
        match tenths_done(bar) {
            Some(_) if on_terminal => eprint!("{bar}\r"),
            tenths if tenths > shown => {
                eprintln!("{}", bar.trim_end());
                shown = tenths;
            }
            _ => {}
        }
    }
    if on_terminal {
        eprint!("{:72}\r", "");
    }
    require_success("cargo", child.wait()?, &printed)
}

/// From `Building [====>     ] 120/240: rustc_middle`.
fn tenths_done(bar: &str) -> Option<u32> {
    let (done, all) = bar.split_once("] ")?.1.split([':', ' ']).next()?.split_once('/')?;
    (10 * done.parse::<u32>().ok()?).checked_div(all.parse().ok()?)
}

fn require_success(program: &str, status: ExitStatus, printed: &str) -> Result<()> {
    let lines: Vec<&str> = printed.lines().collect();
    let ending = lines[lines.len().saturating_sub(40)..].join("\n");
    ensure!(status.success(), "{program} failed ({status}):\n{ending}");
    Ok(())
}

/// The one that is running us.
pub fn todays_cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Finds the first of `names` on PATH.
pub fn find_program(names: &[&str], how_to_get_it: &str) -> Result<PathBuf> {
    names.iter().find_map(|name| which::which(name).ok()).with_context(|| {
        format!("the toolchain needs {} on PATH: {how_to_get_it}", names.join(" or "))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn progress_is_read_from_cargos_bar() {
        assert_eq!(super::tenths_done("    Building [===>   ] 121/240: syn, quote"), Some(5));
        assert_eq!(super::tenths_done("    Building [       ] 0/240   "), Some(0));
        assert_eq!(super::tenths_done("warning: `x[0] = a/b` is unused"), None);
    }
}
