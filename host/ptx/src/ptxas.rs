//! Asks NVIDIA's assembler, if it is on the PATH, what only it can know.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::entry::Entry;
use crate::module::Module;

/// How many registers each thread of a kernel needs on an H100.
pub fn registers(module: &Module, entry: &Entry) -> Option<u32> {
    let mut counts = module.register_counts.lock().ok()?;
    *counts.entry(entry.name.clone()).or_insert_with(|| {
        let said =
            assemble(&module.text, &["-v", "-arch", target(module), "-e", &entry.name])?.ok()?;
        said.split_once("Used ")?.1.split(' ').next()?.parse().ok()
    })
}

/// Keeps a count that it made when the program was built.
pub fn note_registers(module: &Module, entry: String, count: u32) {
    module
        .register_counts
        .lock()
        .iter_mut()
        .for_each(|counts| _ = counts.insert(entry.clone(), Some(count)));
}

/// Whether it takes a module that is known to have no other parts. None if it cannot be run.
pub fn accepts(module: &Module) -> Option<bool> {
    assemble(&module.text, &["-O0", "-arch", target(module)]).map(|said| said.is_ok())
}

fn target(module: &Module) -> &'static str {
    if module.target == "sm_90a" { "sm_90a" } else { "sm_90" }
}

/// What it says as it accepts or refuses some PTX. None if it cannot be run.
pub fn assemble(text: &str, options: &[&str]) -> Option<Result<String, String>> {
    let mut command = Command::new("ptxas");
    command.args(options).args(["-o", if cfg!(windows) { "NUL" } else { "/dev/null" }, "-"]);
    let mut ptxas =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().ok()?;
    // It reads all before it says anything. If it leaves early, its status tells.
    _ = ptxas.stdin.take()?.write_all(text.trim_end_matches('\0').as_bytes());
    let output = ptxas.wait_with_output().ok()?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    Some(if output.status.success() { Ok(said) } else { Err(said) })
}
