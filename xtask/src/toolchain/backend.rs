//! The published rust-cuda crates with our patches, and the builder that drives them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::compiler::{Compiler, files_ending};
use super::steps::{emptied, is_done, step};
use crate::hash::files_under;
use crate::process::{find_program, run_quietly};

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
        let locked = compiler.from_source;
        super::vendor(&folder, &workspaces.map(|root| root.join("Cargo.toml")), locked)?;
        patch(&folder.join("vendor"))
    })?;
    step(&folder, "build", "Building rustc_codegen_nvvm: about 3 minutes on 2 cores", || {
        let mut cargo = compiler.command(compiler.rust().join("bin/cargo"), &folder)?;
        cargo.args(["build", "--offline", "--release"]).env("CXXFLAGS", "-w");
        run_quietly(cargo.current_dir(&builder))?;
        install(&builder.join("target/release"), &folder.join("bin"))
    })?;
    step(&folder, "tidy", "Removing build files", || emptied(builder).map(drop))?;
    Ok(folder)
}

pub fn require_programs() -> Result<()> {
    for program in ["g++", "patch"] {
        find_program(&[program], &format!("on Debian, `apt-get install {program}`"))?;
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
        // cargo refuses a vendored file that differs from its checksum, but not one that has none.
        let checksums = vendor.join(name).join(".cargo-checksum.json");
        let mut json: serde_json::Value = serde_json::from_slice(&fs::read(&checksums)?)?;
        json["files"] = serde_json::json!({});
        fs::write(checksums, json.to_string())?;
    }
    for file in files_under("xtask/toolchain/patches")? {
        let mut patch = Command::new("patch");
        patch.args(["--batch", "-p1", "-d"]).arg(vendor);
        run_quietly(patch.arg("-i").arg(crate::root().join(file)))?;
    }
    Ok(())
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
