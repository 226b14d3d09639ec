//! The long route: making what rustup's `rustc-dev` has ready, the compiler's own crates.
//!
//! Their machine code is in the stock compiler already. The backend lacks only their metadata: types,
//! and generic and inline functions. So they are compiled with no code generation, in such a way that
//! every function has the symbol that it has in the stock compiler, where the backend then finds it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::compiler::{Compiler, HOST, files_ending};
use super::debian;
use super::steps::emptied;
use crate::process::{run_quietly, run_with_progress};

/// Set when cargo runs this program in front of rustc. It holds what [`stock_crates`] gave.
pub const STOCK_CRATES: &str = "WARPLAB_STOCK_CRATES";

/// As the stock compiler was built, but for the first two flags.
const ENVIRONMENT: [(&str, &str); 8] = [
    ("CFG_RELEASE", "1.63.0"),
    ("CFG_RELEASE_CHANNEL", "stable"),
    ("CFG_VERSION", "1.63.0 (4b91a6ea7 2022-08-08)"),
    ("CFG_VER_HASH", "4b91a6ea7258a947e59c6522cd5898e7c0a6a88f"),
    ("CFG_VER_DATE", "2022-08-08"),
    ("CFG_COMPILER_HOST_TRIPLE", HOST),
    ("RUSTC_INSTALL_BINDIR", "bin"),
    (
        "RUSTFLAGS",
        "-Zno-codegen --emit=metadata --cap-lints allow -Cprefer-dynamic \
         -Zforce-unstable-if-unmarked -Csymbol-mangling-version=v0",
    ),
];

/// Lays out a workspace in `folder`. Debian's package has no manifest or lock file for one.
/// Ours locks the versions that the stock compiler has, so that both lay out each type alike.
pub fn fetch(package: Option<&str>, folder: &Path) -> Result<()> {
    let source = debian::fetch_source(package, &emptied(folder.to_owned())?.join("debian"))?;
    for part in ["compiler", "library"] {
        fs::rename(source.join(part), folder.join(part))?;
    }
    fs::write(folder.join("Cargo.toml"), "[workspace]\nmembers = ['compiler/rustc_driver']\n")?;
    let lock = crate::root().join("xtask/toolchain/locks/rustc-dev.lock");
    fs::copy(lock, folder.join("Cargo.lock"))?;
    super::vendor(folder, &[folder.join("Cargo.toml")], true)
}

/// Installs what `rustc-dev` and `rust-src` would.
pub fn build(compiler: &Compiler, folder: &Path) -> Result<()> {
    let mut cargo = compiler.command(compiler.rust().join("bin/cargo"), folder)?;
    cargo.args(["build", "--offline", "--release", "--target", HOST, "-p", "rustc_driver"]);
    cargo.args(["--features", "max_level_info"]).envs(ENVIRONMENT);
    cargo.env("RUSTC_WRAPPER", env::current_exe()?);
    cargo.env(STOCK_CRATES, stock_crates(compiler, folder)?);
    run_with_progress(cargo.current_dir(folder))?;

    let built = folder.join("target").join(HOST).join("release/deps");
    let crates = [
        files_ending(&built, "rmeta")?,
        files_ending(&built, "so")?,
        files_ending(&folder.join("target/release/deps"), "so")?,
    ];
    let sysroot = compiler.rust().join("lib/rustlib").join(HOST).join("lib");
    run_quietly(Command::new("cp").args(crates.concat()).arg(sysroot))?;

    let library = emptied(compiler.library().join("library"))?;
    run_quietly(Command::new("cp").arg("-r").arg(folder.join("library")).arg(library))?;
    let lock = crate::root().join("xtask/toolchain/locks/library.lock");
    fs::copy(lock, compiler.library().join("Cargo.lock"))?;
    Ok(())
}

/// The stock compiler's list of the crates in it, each as `name-id`.
fn stock_crates(compiler: &Compiler, folder: &Path) -> Result<String> {
    let driver = (files_ending(&compiler.rust().join("lib"), "so")?.into_iter())
        .find(|path| path.to_string_lossy().contains("librustc_driver-"))
        .context("Rust 1.63 came without librustc_driver")?;
    run_quietly(compiler.command("rustc", folder)?.arg("-Zls").arg(driver))
}

/// Runs the rustc command in this program's arguments, with the crate's stock id in place of cargo's.
/// That id, `-C metadata`, is hashed into each of the crate's symbols.
pub fn wrap_rustc(stock_crates: &str) -> Result<()> {
    let mut args: Vec<String> = env::args().skip(1).collect();
    give_stock_id(&mut args, stock_crates);
    let (rustc, args) = args.split_first().context("cargo named no rustc")?;
    ensure!(Command::new(rustc).args(args).status()?.success(), "rustc failed");
    Ok(())
}

fn give_stock_id(args: &mut [String], stock_crates: &str) -> Option<()> {
    let name = args.iter().skip_while(|arg| *arg != "--crate-name").nth(1)?;
    // Macros and build scripts have no `--target`. cfg_if has two versions, and no symbol.
    if !args.iter().any(|arg| arg == "--target") || name == "cfg_if" {
        return None;
    }
    // The standard library has copies of some, and those come first.
    let id = (stock_crates.split_whitespace().rev())
        .find_map(|word| word.strip_prefix(name)?.strip_prefix('-'))?;
    *args.iter_mut().find(|arg| arg.starts_with("metadata="))? = format!("metadata={id}");
    Some(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_crate_gets_the_id_of_the_compilers_own_copy() {
        let listed =
            "1 libc-01 hash 0a\n2 rustc_hir-02 hash 0b\n3 libc-03 hash 0c\n4 rustc_hir_pretty-04";
        let id = |command: &str| {
            let mut args: Vec<String> = command.split(' ').map(String::from).collect();
            super::give_stock_id(&mut args, listed);
            args.pop().unwrap()
        };
        assert_eq!(id("rustc --crate-name libc --target x -C metadata=ff"), "metadata=03");
        assert_eq!(id("rustc --crate-name rustc_hir --target x -C metadata=ff"), "metadata=02");
        assert_eq!(id("rustc --crate-name libc -C metadata=ff"), "metadata=ff");
        assert_eq!(id("rustc -vV"), "-vV");
    }
}
