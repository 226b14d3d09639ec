//! The published rust-cuda crates with our patches, and the builder that drives them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::compiler::{Compiler, Route, files_ending};
use super::steps::{emptied, is_done, step};
use crate::hash::files_under;
use crate::process::{find_program, run_quietly, run_with_progress};

const PATCHED_CRATES: [&str; 3] = ["rustc_codegen_nvvm", "nvvm", "cuda_std"];

/// Returns the backend's folder.
pub fn set_up(cache: &Path, compiler: &Compiler) -> Result<PathBuf> {
    let key = crate::hash::of_files(&compiler.key, &["xtask/toolchain", "gpu/Cargo.lock"])?;
    let folder = cache.join(format!("backend-{key}"));
    if is_done(&folder, "tidy") {
        return Ok(folder);
    }
    require_programs()?;
    eprintln!("Setting up the code generator in {}.", folder.display());
    let builder = folder.join("builder");
    step(&folder, "source", "Downloading and patching rust-cuda", || {
        let ours = crate::root().join("xtask/toolchain/builder");
        run_quietly(Command::new("cp").arg("-r").arg(ours).arg(emptied(builder.clone())?))?;
        let workspaces = [builder.clone(), compiler.library(), crate::root().join("gpu")];
        // rustup's library comes with the lock file of the whole compiler, which cargo must prune.
        let locked = compiler.route != Route::Rustup;
        super::vendor(&folder, &workspaces.map(|root| root.join("Cargo.toml")), locked)?;
        // In doing so it raises the format, to one that cargo 1.63 refuses though nothing else differs.
        let lock = compiler.library().join("Cargo.lock");
        fs::write(
            &lock,
            fs::read_to_string(&lock)?.replacen("\nversion = 4\n", "\nversion = 3\n", 1),
        )?;
        patch(&folder.join("vendor"))
    })?;
    step(&folder, "build", "Building rustc_codegen_nvvm", || {
        let mut cargo = compiler.command(compiler.rust().join("bin/cargo"), &folder)?;
        // LLVM 7's headers count on includes that newer C++ libraries no longer make for them.
        cargo.env("CXXFLAGS", "-w -include cstdint -include limits -include string");
        cargo.args(["build", "--offline", "--release"]);
        run_with_progress(cargo.current_dir(&builder))?;
        install(&builder.join("target/release"), &folder.join("bin"))
    })?;
    step(&folder, "tidy", "Removing build files", || emptied(builder).map(drop))?;
    Ok(folder)
}

pub fn require_programs() -> Result<()> {
    for program in ["g++", "patch"] {
        find_program(&[program], "install it with your distribution's package manager")?;
    }
    Ok(())
}

fn patch(vendor: &Path) -> Result<()> {
    for name in PATCHED_CRATES {
        // The releases were published with Windows line endings, and the patches have none.
        for entry in WalkDir::new(vendor.join(name)) {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs" || extension == "toml") {
                fs::write(&path, fs::read_to_string(&path)?.replace("\r\n", "\n"))?;
            }
        }
        allow_changes(&vendor.join(name))?;
    }
    for file in files_under("xtask/toolchain/patches")? {
        let mut patch = Command::new("patch");
        patch.args(["--batch", "-p1", "-d"]).arg(vendor);
        run_quietly(patch.arg("-i").arg(crate::root().join(file)))?;
    }
    Ok(())
}

/// cargo refuses a vendored file that differs from its checksum, but not one that has none.
pub fn allow_changes(vendored: &Path) -> Result<()> {
    let checksums = vendored.join(".cargo-checksum.json");
    let mut json: serde_json::Value = serde_json::from_slice(&fs::read(&checksums)?)?;
    json["files"] = serde_json::json!({});
    Ok(fs::write(checksums, json.to_string())?)
}

fn install(built: &Path, bin: &Path) -> Result<()> {
    fs::create_dir_all(bin)?;
    for program in ["builder", "rustc-switch"] {
        fs::copy(built.join(program), bin.join(program))?;
    }
    let backend = files_ending(&built.join("deps"), "so")?
        .into_iter()
        .find(|path| path.to_string_lossy().contains("librustc_codegen_nvvm-"))
        .context("the build left no librustc_codegen_nvvm")?;
    fs::copy(backend, bin.join("librustc_codegen_nvvm.so"))?;
    Ok(())
}
