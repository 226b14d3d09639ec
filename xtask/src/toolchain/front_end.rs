//! The long route: building what rustup's `rustc-dev` has ready, the compiler's own crates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::compiler::{Compiler, HOST, files_ending};
use super::debian;
use super::steps::emptied;
use crate::process::{run_quietly, run_with_progress};

/// Optimising is most of the build. With none at all, `core` takes five times as long to compile.
const MANIFEST: &str = "\
cargo-features = ['profile-rustflags']
[workspace]
members = ['compiler/rustc']
[profile.release]
opt-level = 1
codegen-units = 1
lto = 'off'
[profile.release.package]
";

/// The front end spends little of its time in these, nor in crates from elsewhere.
const UNOPTIMISED: &str = "builtin_macros codegen_ssa driver incremental interface monomorphize \
    query_impl save_analysis symbol_mangling traits";
/// Nor in these. But the rest build on them, and must not reuse their slow copies of generic code.
const UNOPTIMISED_AND_APART: &str = "ast_pretty errors hir_pretty session target";

/// The front end claims the stock compiler's version, so that each reads the other's crates.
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
        "--cap-lints allow -Cprefer-dynamic -Zforce-unstable-if-unmarked \
         -Clink-args=-Wl,-rpath,$ORIGIN/../lib",
    ),
];

/// Lays out a workspace in `folder`. Debian's package has no manifest or lock file for one.
pub fn fetch(package: Option<&str>, folder: &Path) -> Result<()> {
    let source = debian::fetch_source(package, &emptied(folder.to_owned())?.join("debian"))?;
    for part in ["compiler", "library"] {
        fs::rename(source.join(part), folder.join(part))?;
    }
    let apart = "{ opt-level = 0, rustflags = ['-Zshare-generics=n'] }";
    let mut manifest = format!("{MANIFEST}'*' = {apart}\n");
    for (names, profile) in [(UNOPTIMISED, "{ opt-level = 0 }"), (UNOPTIMISED_AND_APART, apart)] {
        manifest.extend(names.split(' ').map(|name| format!("rustc_{name} = {profile}\n")));
    }
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(
        crate::root().join("xtask/toolchain/locks/front-end.lock"),
        folder.join("Cargo.lock"),
    )?;
    super::vendor(folder, &[folder.join("Cargo.toml")], true)
}

/// Builds rustc without LLVM, and installs what `rustc-dev` and `rust-src` would.
pub fn build(compiler: &Compiler, folder: &Path) -> Result<()> {
    let rust = compiler.rust();
    let mut cargo = compiler.command(rust.join("bin/cargo"), folder)?;
    cargo.args(["build", "--offline", "--release", "--target", HOST, "-p", "rustc-main"]);
    cargo.args(["--features", "max_level_info"]).envs(ENVIRONMENT);
    run_with_progress(cargo.current_dir(folder))?;

    let built = folder.join("target").join(HOST).join("release");
    let crates = [
        files_ending(&built.join("deps"), "rlib")?,
        files_ending(&built.join("deps"), "so")?,
        files_ending(&folder.join("target/release/deps"), "so")?,
    ];
    let sysroot = rust.join("lib/rustlib").join(HOST).join("lib");
    run_quietly(Command::new("cp").args(crates.concat()).arg(sysroot))?;
    let driver = "librustc_driver.so";
    fs::copy(built.join("deps").join(driver), rust.join("lib").join(driver))?;
    fs::copy(built.join("rustc-main"), rust.join("bin/rustc-nvptx"))?;

    let library = emptied(compiler.library().join("library"))?;
    run_quietly(Command::new("cp").arg("-r").arg(folder.join("library")).arg(library))?;
    let lock = crate::root().join("xtask/toolchain/locks/library.lock");
    fs::copy(lock, compiler.library().join("Cargo.lock"))?;
    Ok(())
}
