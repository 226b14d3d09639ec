//! Compiling one crate with `cuda_builder`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};
use warplab_build::finish;

use super::{crates_io, manifest};
use crate::toolchain::{Toolchain, emptied};

/// Where in a target folder the GPU's code goes.
const BUILT: &str = "nvptx64-nvidia-cuda/release";

/// What to do about each of rustc's errors. The last fits any.
const CURES: [(&[&str], &str); 3] = [
    (
        &["E0463"],
        "A GPU has no `std`. A crate needs `#![no_std]`, and most dependencies `default-features = false`",
    ),
    (
        &["E0432", "E0433"],
        "To use another crate, list it in Cargo.toml: `cargo add NAME --no-default-features`",
    ),
    (
        &[""],
        "rust-cuda's compiler is Rust 1.63. For code or dependencies that need a newer one, use `warplab build`",
    ),
];

pub struct GpuCrate {
    folder: PathBuf,
    /// What line tables call `folder`.
    label: PathBuf,
    package: String,
    library: String,
    uses_cuda_std: bool,
    /// From `[package.metadata.ptx]`: the features that each become a file, with their architectures.
    pub ptx_files: BTreeMap<String, String>,
    /// From `[package.metadata]`: the features in which `a * b + c` is fused, as nvcc does it.
    fma_contraction: Vec<String>,
}

pub struct Compiled {
    pub ptx: String,
    /// The crate's files that went into it, under its label.
    pub sources: Vec<String>,
}

impl GpuCrate {
    pub fn read(folder: &Path, label: &Path) -> Result<Self> {
        let manifest = manifest::read(folder)?;
        let package = manifest::text(&manifest, "package", "name")
            .with_context(|| format!("{} names no package", folder.join("Cargo.toml").display()))?;
        let library = manifest::text(&manifest, "lib", "name").unwrap_or(package);
        let metadata = |key| manifest["package"].get("metadata")?.get(key).cloned();
        Ok(Self {
            folder: folder.canonicalize()?,
            label: label.components().collect(),
            package: package.to_owned(),
            library: library.replace('-', "_"),
            uses_cuda_std: manifest
                .get("dependencies")
                .is_some_and(|all| all.get("cuda_std").is_some()),
            ptx_files: metadata("ptx").map(Value::try_into).transpose()?.unwrap_or_default(),
            fma_contraction: (metadata("fma-contraction").map(Value::try_into).transpose()?)
                .unwrap_or_default(),
        })
    }

    pub fn compile(
        &self,
        toolchain: &Toolchain,
        arch: &str,
        feature: Option<&str>,
    ) -> Result<Compiled> {
        let work = toolchain.work_folder();
        // cuda_std's panics only trap, so cuda_builder has `core` drop their messages. The kit's keep them.
        let keeps_messages = !self.uses_cuda_std;
        let target =
            work.join(format!("sm_{arch}{}", if keeps_messages { "-messages" } else { "" }));
        let built = target.join(BUILT);
        let first_time = if built.exists() { "" } else { ", and once only `core`: half a minute" };
        eprintln!("Compiling {} for sm_{arch}{first_time}", feature.unwrap_or(&self.package));
        self.write_outer_package(&work, feature)?;
        crates_io::fetch_missing(toolchain).map_err(|error| self.blame_manifest(error))?;
        Self::forget_earlier_builds(toolchain, &target)?;

        let out = work.join("out.ptx");
        let mut builder = toolchain.builder(&[(&self.folder, &self.label)])?;
        builder.arg(&work).arg(&out).args([arch, "--offline", "--quiet", "-p", &self.package]);
        builder.envs(keeps_messages.then_some(("KEEP_PANIC_MESSAGES", "1")));
        let fuses = self.fma_contraction.iter().any(|name| Some(name.as_str()) == feature);
        builder.envs(fuses.then_some(("FMA_CONTRACTION", "1")));
        builder.env("ATTRIBUTES", manifest::attributes()).env_remove("WARPLAB_PROGRAM");
        builder.args(["--ignore-rust-version", "--target-dir"]).arg(target);
        let output =
            builder.args(io::stderr().is_terminal().then_some("--color=always")).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        eprint!("{said}");
        let cure = CURES.iter().find(|(codes, _)| codes.iter().any(|code| said.contains(code)));
        let cure = cure.map_or("", |(_, cure)| cure);
        ensure!(output.status.success(), "{} did not compile. {cure}", self.label.display());
        let dependency_rule = fs::read_to_string(built.join(format!("lib{}.d", self.library)))
            .or_else(|_| fs::read_to_string(built.join(format!("{}.d", self.library))))?;
        Ok(Compiled {
            ptx: finish(&fs::read_to_string(out)?),
            sources: self.sources_in(&dependency_rule),
        })
    }

    /// The crate is built as a dependency of an empty package in the cache, from a manifest there.
    /// So nothing is written into its folder, and nothing that is meant for today's cargo stops 1.63.
    fn write_outer_package(&self, work: &Path, feature: Option<&str>) -> Result<()> {
        let copies = emptied(work.join("copies"))?;
        let copy = manifest::copy_for_old_cargo(&self.folder, &copies, true)?;
        let manifest = format!(
            "[workspace]\nexclude = ['copies']\n[package]\nname = 'warplab-outer'\nversion = '0.0.0'\n\
             edition = '2021'\nrust-version = '1.63'\n[lib]\npath = 'lib.rs'\n\
             [dependencies]\n{} = {{ path = {}, features = {} }}\n",
            Value::from(self.package.as_str()),
            Value::from(copy.to_string_lossy().as_ref()),
            Value::from(Vec::from_iter(feature)),
        );
        fs::write(work.join("Cargo.toml"), manifest)?;
        fs::write(work.join("lib.rs"), "")?;
        fs::copy(crate::root().join("gpu/Cargo.lock"), work.join("Cargo.lock"))?;
        Ok(())
    }

    fn blame_manifest(&self, error: anyhow::Error) -> anyhow::Error {
        let manifest = fs::read_to_string(self.folder.join("Cargo.toml")).unwrap_or_default();
        let line = crates_io::line_to_blame(&manifest, &error.to_string());
        error.context(format!(
            "{}{}: a dependency cannot be had. Check its name, version and features against \
             crates.io, or its path",
            self.label.join("Cargo.toml").display(),
            line.map(|line| format!(":{line}")).unwrap_or_default()
        ))
    }

    /// cargo goes by dates and knows nothing of the label, and one output file serves all features.
    /// So it must not take an earlier build of a crate that is not from crates.io for a fresh one.
    fn forget_earlier_builds(toolchain: &Toolchain, target: &Path) -> Result<()> {
        let locked: Table =
            fs::read_to_string(toolchain.work_folder().join("Cargo.lock"))?.parse()?;
        let packages = locked.get("package").and_then(Value::as_array).into_iter().flatten();
        let local = packages.filter(|package| package.get("source").is_none());
        let local: Vec<&str> = local.filter_map(|package| package.get("name")?.as_str()).collect();
        // Macros and build scripts are in the first.
        for built in ["release", BUILT] {
            for entry in fs::read_dir(target.join(built).join(".fingerprint")).into_iter().flatten()
            {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.rsplit_once('-').is_some_and(|(package, _hash)| local.contains(&package)) {
                    fs::remove_dir_all(entry.path())?;
                }
            }
        }
        Ok(())
    }

    /// Picks the crate's own files out of a Makefile rule, in which a path's spaces are escaped.
    fn sources_in(&self, rule: &str) -> Vec<String> {
        let rule = rule.replace("\\ ", "\0");
        let paths = rule.split_whitespace().map(|path| PathBuf::from(path.replace('\0', " ")));
        let mut sources: Vec<String> = paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
            .filter_map(|path| Some(self.label.join(path.strip_prefix(&self.folder).ok()?)))
            .map(|path| path.display().to_string())
            .collect();
        sources.sort();
        sources
    }
}
