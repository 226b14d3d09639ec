//! Compiles a kernel crate with the stock rustc.
//!
//! rustc has a PTX target but ships no `core` for it, so cargo builds that from `rust-src`. With
//! whole-program optimisation, the assembly of the last crate is the whole module, and nothing is linked.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde::Deserialize;

use super::{finish, lines};
use crate::error::{Error, Result};

pub const ARCHITECTURES: [&str; 6] = ["75", "80", "86", "89", "90", "90a"];

const TARGET: &str = "nvptx64-nvidia-cuda";

/// On top of the crate's own release profile.
const PROFILE: [&str; 7] = [
    "inherits='release'",
    "lto='fat'",
    "codegen-units=1",
    "incremental=false",
    "panic='abort'",
    "strip=false",
    // Anything more gives PTX that ptxas refuses.
    "debug='line-directives-only'",
];

const FLAGS: [&str; 10] = [
    "--cfg=stock_rustc",
    // Fuses `a * b + c`, as nvcc does.
    "-Cllvm-args=-nvptx-fma-level=2",
    // Makes `ld.shared` of the loads that the kit says are shared.
    "-Cpasses=function(require<domtree>,infer-address-spaces)",
    // Unrolls about as far as nvcc does, which keeps small arrays in registers.
    "-Cllvm-args=-unroll-threshold=1500",
    // rustc tells LLVM neither that a function may hold a barrier, nor that `asm!` may be one. So the
    // passes that copy code into both arms of a branch may not copy anything.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-jump-threading-threshold=0",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    "-Cllvm-args=-disable-early-taildup",
    "-Cllvm-args=-disable-tail-duplicate",
];

pub struct KernelCrate {
    /// As the user named it.
    folder: PathBuf,
    pub name: String,
    workspace: PathBuf,
    target_folder: PathBuf,
}

/// The part of `cargo metadata` that is needed.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
}

impl KernelCrate {
    pub fn open(folder: &Path) -> Result<Self> {
        let refuse = |cause: &str| Error::Invalid(format!("{}: {cause}", folder.display()));
        let manifest = fs::canonicalize(folder.join("Cargo.toml")).map_err(|_| {
            refuse("there is no Cargo.toml in it; `warplab new DIR` makes a kernel crate")
        })?;
        let mut metadata = tool("CARGO", "cargo", folder);
        let json = output(metadata.args(["metadata", "--no-deps", "--format-version=1"]))?;
        let json = json.ok_or_else(|| refuse("cargo cannot read its Cargo.toml"))?;
        let Metadata { packages, workspace_root, target_directory } =
            serde_json::from_str(&json).map_err(|error| refuse(&error.to_string()))?;
        let package = (packages.into_iter())
            .find(|package| {
                fs::canonicalize(&package.manifest_path).is_ok_and(|path| path == manifest)
            })
            .ok_or_else(|| {
                refuse("this is a workspace; name the folder of the kernel crate in it")
            })?;
        if package.dependencies.iter().any(|dependency| dependency.name == "cuda_std") {
            return Err(refuse(
                "only rust-cuda compiles `cuda_std`; use `cargo xtask build-ptx --crate`",
            ));
        }
        Ok(Self {
            folder: folder.into(),
            name: package.name,
            workspace: workspace_root,
            target_folder: target_directory,
        })
    }

    /// Returns the PTX. cargo does nothing if nothing has changed, and prints its own diagnostics.
    pub fn compile(&self, arch: &str, before_first_build: impl FnOnce()) -> Result<String> {
        let (mut cargo, assembly) = self.cargo(&["--lib"], arch, before_first_build)?;
        let failed = || Error::Invalid(format!("{} did not compile", self.folder.display()));
        output(&mut cargo)?.ok_or_else(failed)?;
        self.read_ptx(&assembly)
    }

    /// Returns the PTX of an example that has this source, or else rustc's complaint about it.
    pub fn compile_example(
        &self,
        name: &str,
        source: &str,
        before_first_build: impl FnOnce(),
    ) -> Result<std::result::Result<String, String>> {
        let target = ["--example", name, "--color=always"];
        let (mut cargo, assembly) = self.cargo(&target, ARCHITECTURES[0], before_first_build)?;
        // cargo goes by dates, and would not notice an older file that is moved into place.
        cargo.arg(format!("--cfg=source_{:x}", hash(source)));
        let output = run(cargo.stderr(Stdio::piped()))?;
        if output.status.success() {
            return self.read_ptx(&assembly).map(Ok);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let (complaint, last_line) = said.trim_end().rsplit_once('\n').unwrap_or_default();
        let own_files = format!("{}{}", self.name, std::path::MAIN_SEPARATOR);
        if said.contains(&format!("(example \"{name}\")")) {
            let complaint = if last_line.contains("could not compile") { complaint } else { &said };
            return Ok(Err(complaint.replace(&own_files, "")));
        }
        let said = anstream::adapter::strip_str(said.trim_end());
        Err(Error::Invalid(format!("cargo cannot build {}:\n{said}", self.folder.display())))
    }

    /// The command that compiles one target, and the file that it writes.
    fn cargo(
        &self,
        target: &[&str],
        arch: &str,
        before_first_build: impl FnOnce(),
    ) -> Result<(Command, PathBuf)> {
        let (rust_src, built) = (self.rust_src()?, self.target_folder.join(TARGET));
        if !built.exists() {
            before_first_build();
        }
        // Several crates of one name may share a target folder.
        let key = hash((&self.workspace, target));
        let assembly = built.join(format!("{}-sm_{arch}-{key:x}.s", self.name));
        let flags = [&FLAGS[..], &[&format!("-Ctarget-cpu=sm_{arch}")]].concat().join("\x1f");
        let mut cargo = tool("CARGO", "cargo", &self.folder);
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_src)
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .args(["rustc", "--quiet", "--crate-type=staticlib", "--profile=ptx"])
            .args(target)
            .args(["--target", TARGET, "-Zbuild-std=core,alloc"])
            .args(PROFILE.map(|setting| format!("--config=profile.ptx.{setting}")))
            .args(["--", "-Zverbose-asm", &format!("--emit=asm={}", assembly.display())])
            // Only the crate's own paths are relative, so only they get this prefix.
            .arg(format!("--remap-path-prefix=={}", self.name));
        Ok((cargo, assembly))
    }

    fn read_ptx(&self, assembly: &Path) -> Result<String> {
        let ptx = fs::read_to_string(assembly).map_err(|error| {
            Error::Invalid(format!(
                "cannot read {}: {error}; try `cargo clean`",
                assembly.display()
            ))
        })?;
        let ptx = finish::finish(&lines::attribute(&ptx, &self.name, |file| self.label(file)));
        // LLVM states the oldest version that its own instructions need, and `asm!` may need a later one.
        let version =
            ptx.lines().next().filter(|line| *line < ".version 8.4").unwrap_or(".version 8.4");
        Ok(ptx.replacen(version, ".version 8.4", 1))
    }

    /// A file of the workspace, by way of the folder that the user named, so that reports lead to it.
    fn label(&self, file: &str) -> String {
        let (path, root) =
            (self.workspace.join(file), std::path::absolute(&self.folder).unwrap_or_default());
        let path = path.strip_prefix(root).map_or(path.clone(), |inside| self.folder.join(inside));
        let parts = path.components().filter(|part| *part != Component::CurDir);
        parts.collect::<PathBuf>().to_string_lossy().replace('\\', "/").replace('"', "'")
    }

    fn rust_src(&self) -> Result<PathBuf> {
        let has_core = |library: &PathBuf| library.join("core/src/lib.rs").is_file();
        if let Some(given) = env::var_os("RUST_SRC_PATH").filter(|path| !path.is_empty()) {
            return std::path::absolute(&given).ok().filter(has_core).ok_or_else(|| {
                Error::Invalid(format!(
                    "RUST_SRC_PATH should be the `library` folder of rust-src, and {} is not",
                    given.display()
                ))
            });
        }
        let sysroot = output(tool("RUSTC", "rustc", &self.folder).args(["--print", "sysroot"]))?;
        let library =
            sysroot.map(|root| Path::new(root.trim_end()).join("lib/rustlib/src/rust/library"));
        library.filter(has_core).ok_or_else(|| {
            let cure =
                "run `rustup component add rust-src`, or set RUST_SRC_PATH to its `library` folder";
            Error::Unsupported(format!(
                "compiling a kernel needs the source of Rust's `core`: {cure}"
            ))
        })
    }
}

/// It runs in the crate's folder, so that rustup gives it the crate's toolchain.
fn tool(variable: &str, name: &str, folder: &Path) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| name.into()));
    command.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
    command
}

fn run(command: &mut Command) -> Result<Output> {
    command.output().map_err(|error| {
        let program = command.get_program().display();
        Error::Unsupported(format!(
            "cannot run `{program}`: {error}; Rust comes from https://rustup.rs"
        ))
    })
}

/// What it printed, or None if it failed.
fn output(command: &mut Command) -> Result<Option<String>> {
    let output = run(command)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
