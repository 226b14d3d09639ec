//! Stands in for rustc. Build scripts and macros go to the stock compiler, and GPU code goes to
//! `rustc-nvptx`, in such a way that no folder name of this machine reaches the PTX. The package
//! `TOP_CRATE` also gets the `TOP_ATTRIBUTES`, so that its source need not name this compiler.

use std::{env, io, os::unix::process::CommandExt, process::Command};

fn main() -> io::Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    if !args.iter().any(|arg| arg == "nvptx64-nvidia-cuda") {
        return Err(Command::new("rustc").args(args).exec());
    }
    let mut rustc = Command::new("rustc-nvptx");
    // cargo hashes absolute paths into `-C metadata`, and from there they reach every symbol name.
    rustc.args(args.iter().map(|arg| if arg.starts_with("metadata=") { "metadata=" } else { arg }));
    for from_to in env::var("REMAP_PATHS").unwrap_or_default().lines() {
        rustc.args(["--remap-path-prefix", from_to]);
    }
    let is_top = env::var("TOP_CRATE").map_or(false, |name| env::var("CARGO_PKG_NAME") == Ok(name));
    for attribute in env::var("TOP_ATTRIBUTES").unwrap_or_default().lines().filter(|_| is_top) {
        rustc.arg(format!("-Zcrate-attr={attribute}"));
    }
    Err(rustc.exec())
}
