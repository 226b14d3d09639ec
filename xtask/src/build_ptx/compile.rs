//! Compiling one crate with `cuda_builder`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use super::finish::finish;
use super::manifest;
use crate::toolchain::Toolchain;

pub struct GpuCrate {
    folder: PathBuf,
    /// What line tables call `folder`.
    label: PathBuf,
    package: String,
    library: String,
    /// The library's first file.
    root: PathBuf,
    manifest: Value,
    /// From `[package.metadata.ptx]`: the features that each become a file, with their architectures.
    pub ptx_files: BTreeMap<String, String>,
}

pub struct Compiled {
    pub ptx: String,
    /// The crate's files that went into it, under its label.
    pub sources: Vec<String>,
}

impl GpuCrate {
    pub fn read(folder: &Path, label: &Path) -> Result<Self> {
        let path = folder.join("Cargo.toml");
        let parse = || -> Result<Table> { Ok(fs::read_to_string(&path)?.parse()?) };
        let manifest =
            Value::Table(parse().with_context(|| format!("cannot read {}", path.display()))?);
        let get = |keys: &[&str]| keys.iter().try_fold(&manifest, |value, key| value.get(key));

        let package = get(&["package", "name"]).and_then(Value::as_str);
        let package = package.with_context(|| format!("{} names no package", path.display()))?;
        let library = get(&["lib", "name"]).and_then(Value::as_str).unwrap_or(package);
        let root = get(&["lib", "path"]).and_then(Value::as_str).unwrap_or("src/lib.rs");
        let ptx_files = get(&["package", "metadata", "ptx"]).cloned().map(Value::try_into);
        Ok(Self {
            folder: folder.canonicalize()?,
            label: label.components().collect(),
            package: package.to_owned(),
            library: library.replace('-', "_"),
            root: root.into(),
            ptx_files: ptx_files.transpose()?.unwrap_or_default(),
            manifest,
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
        let keeps_messages =
            self.manifest.get("dependencies").is_none_or(|all| all.get("cuda_std").is_none());
        let target =
            work.join(format!("sm_{arch}{}", if keeps_messages { "-messages" } else { "" }));
        let built = target.join("nvptx64-nvidia-cuda/release");
        let first_time = if built.exists() { "" } else { ", and once only `core`: about a minute" };
        eprintln!("Compiling {} for sm_{arch}{first_time}", feature.unwrap_or(&self.package));
        self.write_outer_package(&work, feature)?;
        self.forget_earlier_builds(&built)?;

        let out = work.join("out.ptx");
        let mut builder = toolchain.builder(&[(&self.folder, &self.label)])?;
        builder.arg(&work).arg(&out).args([arch, "--offline", "--quiet", "-p", &self.package]);
        builder.args(keeps_messages.then_some("-Zbuild-std-features="));
        builder.env("ATTRIBUTES", manifest::attributes());
        let status = builder.arg("--target-dir").arg(target).stdout(Stdio::null()).status()?;
        ensure!(
            status.success(),
            "{} did not compile. Kernels are Rust 1.63, and may depend on cuda_std 0.2.2, on its \
             dependencies and on crates by path",
            self.label.display()
        );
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
        let features = Value::from(Vec::from_iter(feature));
        let manifest = format!(
            "[workspace]\nexclude = ['inner']\n[package]\nname = 'warplab-outer'\nversion = '0.0.0'\nedition = '2021'\n\
             [lib]\npath = 'lib.rs'\n[dependencies]\n{} = {{ path = 'inner', features = {features} }}\n",
            Value::from(self.package.as_str())
        );
        let inner = manifest::for_old_cargo(
            &self.manifest,
            &self.folder,
            &self.package,
            &self.library,
            &self.root,
        );
        fs::create_dir_all(work.join("inner"))?;
        fs::write(work.join("inner/Cargo.toml"), inner.to_string())?;
        fs::write(work.join("Cargo.toml"), manifest)?;
        fs::write(work.join("lib.rs"), "")?;
        fs::copy(crate::root().join("gpu/Cargo.lock"), work.join("Cargo.lock"))?;
        Ok(())
    }

    /// cargo knows nothing of the label, and one output file serves all features, so it must not
    /// take an earlier build of this crate for a fresh one.
    fn forget_earlier_builds(&self, built: &Path) -> Result<()> {
        for entry in fs::read_dir(built.join(".fingerprint")).into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.rsplit_once('-').is_some_and(|(package, _hash)| package == self.package) {
                fs::remove_dir_all(entry.path())?;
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
