//! Running cargo and rustc, and what cargo knows of a folder.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use crate::error::{Error, Result};

/// The target of dependencies that only the host has, as cargo spells it.
const HOST_ONLY: &str = "cfg(not(target_os = \"cuda\"))";

/// How the variables begin that a build script must not pass on to another cargo. The wrappers may be
/// clippy's or rust-analyzer's, which compile nothing.
const SCRIPT_VARIABLES: [&str; 6] = [
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_LINKS",
    "OUT_DIR",
    "RUSTC_WRAPPER",
    "RUSTC_WORKSPACE_WRAPPER",
];

/// The part of `cargo metadata` that is needed.
pub struct Workspace {
    /// Its members.
    pub packages: Vec<Package>,
    /// The folder of its manifest.
    pub root: PathBuf,
    pub(crate) target_folder: PathBuf,
}

/// A member of a [`Workspace`].
pub struct Package {
    /// As in its manifest.
    pub name: String,
    /// The path of its Cargo.toml.
    pub manifest: PathBuf,
    pub(crate) library: Option<String>,
    pub(crate) script: Script,
    /// Without those that only its tests or only the host have.
    pub(crate) dependencies: Vec<Dependency>,
}

/// What a package's build script means for the GPU's build.
#[derive(Clone, PartialEq)]
pub enum Script {
    None,
    Needed,
    /// It only compiles the kernels. cargo can skip a script by the name in its package's `links`.
    Skipped {
        links: String,
    },
}

pub struct Dependency {
    pub name: String,
    pub path: Option<PathBuf>,
}

impl Workspace {
    /// The one that the crate in this folder belongs to. None if cargo complains.
    pub fn of(folder: &Path, complaints: Stdio) -> Result<Option<Self>> {
        let mut metadata = cargo(folder);
        metadata.args(["metadata", "--no-deps", "--format-version=1"]).stderr(complaints);
        Ok(output(&mut metadata)?.and_then(|json| Self::read(&json.parse().ok()?)))
    }

    fn read(json: &Value) -> Option<Self> {
        Some(Self {
            packages: list(&json["packages"]).map(Package::read).collect::<Option<_>>()?,
            root: json["workspace_root"].as_str()?.into(),
            target_folder: json["target_directory"].as_str()?.into(),
        })
    }
}

impl Package {
    fn read(json: &Value) -> Option<Self> {
        let target = |is_kind: fn(&str) -> bool| {
            list(&json["targets"]).find(|target| target["kind"][0].as_str().is_some_and(is_kind))
        };
        let script = match (target(|kind| kind == "custom-build"), json["links"].as_str()) {
            (None, _) => Script::None,
            (_, Some(links)) if links.starts_with("warplab-") => {
                Script::Skipped { links: links.into() }
            }
            _ => Script::Needed,
        };
        let is_built = |dependency: &&Value| match dependency["kind"].as_str() {
            Some("build") => script == Script::Needed,
            Some(_) => false,
            None => dependency["target"] != HOST_ONLY,
        };
        let dependencies = list(&json["dependencies"]).filter(is_built).map(|it| {
            let path = it["path"].as_str().map(PathBuf::from);
            Some(Dependency { name: it["name"].as_str()?.into(), path })
        });
        let library = target(|kind| kind.ends_with("lib")).and_then(|it| it["name"].as_str());
        Some(Self {
            name: json["name"].as_str()?.into(),
            manifest: json["manifest_path"].as_str()?.into(),
            library: library.map(|name| name.replace('-', "_")),
            dependencies: dependencies.collect::<Option<_>>()?,
            script,
        })
    }
}

fn list(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

pub fn cargo(folder: &Path) -> Command {
    tool("CARGO", "cargo", folder)
}

pub fn rustc(folder: &Path) -> Command {
    tool("RUSTC", "rustc", folder)
}

/// It runs in the crate's folder, so that rustup gives it the crate's toolchain.
fn tool(variable: &str, name: &str, folder: &Path) -> Command {
    let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| name.into()));
    command.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
    // `cargo run` and `cargo test` leave this set, and `#[kernel]` would take it for its own crate's.
    command.env_remove("WARPLAB_PROGRAM");
    if env::var_os("CARGO_CFG_TARGET_OS").is_some() {
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| SCRIPT_VARIABLES.iter().any(|it| name.starts_with(it))) {
            command.env_remove(name);
        }
    }
    command
}

pub fn run(command: &mut Command) -> Result<Output> {
    command.output().map_err(|error| {
        let program = command.get_program().display();
        Error::Unsupported(format!(
            "cannot run `{program}`: {error}; Rust comes from https://rustup.rs"
        ))
    })
}

/// What it printed, or None if it failed.
pub fn output(command: &mut Command) -> Result<Option<String>> {
    let output = run(command)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}
