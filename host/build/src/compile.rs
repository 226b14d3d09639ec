//! Compiles a kernel crate with the stock rustc.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use warplab_ptx::names;

use crate::cargo::{Package, Script, Workspace, output, run};
use crate::error::{Error, Result};
use crate::inputs::Inputs;
use crate::kept::{Kept, Scratch, hash};
use crate::target::{ARCHITECTURES, TRIPLE, Target, cannot_write, versions};
use crate::{finish, lines, mend};

/// A crate whose library holds kernels.
pub struct KernelCrate {
    /// As the user named it.
    folder: PathBuf,
    /// That of its package.
    pub name: String,
    pub(crate) library: String,
    workspace: PathBuf,
    target_folder: PathBuf,
    /// It, and the crates that the GPU's build reaches from it by path.
    local: Vec<Package>,
}

/// What the host's build passes on to the GPU's.
#[derive(Clone, Copy, Default, Hash)]
pub struct Settings<'a> {
    /// With commas between them. None for the default ones.
    pub features: Option<&'a str>,
    /// Whether the user's own crates check overflow and `debug_assert!`.
    pub has_checks: bool,
}

/// What to compile, and how.
#[derive(Clone, Copy)]
struct Job<'a> {
    /// cargo's arguments that choose the library or an example.
    selection: &'a [&'a str],
    arch: &'a str,
    settings: Settings<'a>,
    /// For rustc, when it comes to that crate.
    flags: &'a [&'a str],
    /// Where cargo's messages go.
    messages: fn() -> Stdio,
}

impl<'a> Job<'a> {
    fn new(selection: &'a [&'a str], arch: &'a str) -> Self {
        Self { selection, arch, settings: Settings::default(), flags: &[], messages: Stdio::piped }
    }
}

/// What was asked for, or else cargo's messages, if they were piped.
type Built<T> = std::result::Result<T, String>;

impl KernelCrate {
    /// The one whose Cargo.toml is in this folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let refuse = |cause: &str| Error::Invalid(format!("{}: {cause}", folder.display()));
        let manifest = fs::canonicalize(folder.join("Cargo.toml")).map_err(|_| {
            refuse("there is no Cargo.toml in it; `warplab new DIR` makes a kernel crate")
        })?;
        let Workspace { packages, root, target_folder } = Workspace::of(folder, Stdio::inherit())?
            .ok_or_else(|| refuse("cargo cannot read its Cargo.toml"))?;
        let is_it = |package: &Package| {
            fs::canonicalize(&package.manifest).is_ok_and(|path| path == manifest)
        };
        let position = packages.iter().position(is_it).ok_or_else(|| {
            refuse("this is a workspace; name the folder of the kernel crate in it")
        })?;
        let package = &packages[position];
        if package.dependencies.iter().any(|dependency| dependency.name == "cuda_std") {
            return Err(refuse(
                "only rust-cuda compiles `cuda_std`; use `cargo xtask build-ptx --crate`",
            ));
        }
        Ok(Self {
            folder: folder.into(),
            name: package.name.clone(),
            library: package.library.clone().unwrap_or_default(),
            workspace: root,
            target_folder,
            local: reached_by_path(package.manifest.clone(), packages)?,
        })
    }

    pub(crate) fn building_in(self, target_folder: &Path) -> Self {
        Self { target_folder: target_folder.into(), ..self }
    }

    /// Returns the PTX. cargo does nothing if nothing has changed, and prints its own diagnostics.
    pub fn compile(&self, arch: &str, before_first_build: impl FnOnce()) -> Result<String> {
        let job = Job { messages: Stdio::inherit, ..Job::new(&["--lib"], arch) };
        self.build(job, before_first_build, |ptx, _| ptx)?.map_err(|_| {
            let (folder, versions) = (self.folder.display(), versions(&self.folder));
            let culprit = self.where_llvm_stops(job).map(|culprit| format!(": {culprit}"));
            let culprit = culprit.unwrap_or_default();
            Error::Invalid(format!("{folder} did not compile{culprit} {versions}"))
        })
    }

    /// Returns the PTX and what it was made from. An error has a line for each of rustc's.
    pub(crate) fn compile_for_script(
        &self,
        arch: &str,
        settings: Settings,
    ) -> Result<(String, Inputs)> {
        let selection = &["--lib", "--message-format=short", "--color=never"];
        let job = Job { settings, ..Job::new(selection, arch) };
        let with_inputs = |ptx, target: &Target| (ptx, Inputs::of(&target.built(), &self.library));
        let (ptx, inputs) = self.build(job, || {}, with_inputs)?.map_err(|said| {
            let culprit = said.contains("LLVM ERROR").then(|| self.where_llvm_stops(job)).flatten();
            let errors = said.lines().filter(|line| !line.contains("warning: "));
            let errors: Vec<&str> = errors.chain(culprit.as_deref()).collect();
            let errors = errors.join("\n").replace(&self.own_files(), "");
            Error::Invalid(format!("{errors} {}", versions(&self.folder)))
        })?;
        let mut inputs = inputs.ok_or_else(|| {
            Error::Unsupported(format!("cargo left no list of sources {}", versions(&self.folder)))
        })?;
        inputs.files.extend(self.local.iter().map(|package| package.manifest.clone()));
        inputs.files.extend(["Cargo.toml", "Cargo.lock"].map(|file| self.workspace.join(file)));
        // What a build script generated there is written afresh by each build.
        inputs.files.retain(|file| !file.starts_with(self.target_folder.join(TRIPLE)));
        Ok((ptx, inputs))
    }

    /// LLVM's fatal errors name no place, so it runs once more and says what it is working on.
    fn where_llvm_stops(&self, job: Job) -> Option<String> {
        let job =
            Job { flags: &["-Cllvm-args=-debug-pass=Executions"], messages: Stdio::piped, ..job };
        let said = self.build(job, || {}, |_, _| ()).ok()?.err()?;
        let function = said.split_once("LLVM ERROR")?.0.rsplit_once("on Function '")?.1;
        Some(format!("LLVM fails on `{}`", names::source_path(function.split('\'').next()?)))
    }

    /// Returns the PTX of an example, or else rustc's complaint about it. Complaints are in colour.
    pub fn compile_example(
        &self,
        name: &str,
        before_first_build: impl FnOnce(),
    ) -> Result<Built<String>> {
        let selection = &["--example", name, "--color=always"];
        let job = Job::new(selection, ARCHITECTURES[0]);
        let said = match self.build(job, before_first_build, |ptx, _| ptx)? {
            Ok(ptx) => return Ok(Ok(ptx)),
            Err(said) => said,
        };
        let (complaint, last_line) = said.trim_end().rsplit_once('\n').unwrap_or_default();
        if said.contains(&format!("(example \"{name}\")")) {
            let complaint = if last_line.contains("could not compile") { complaint } else { &said };
            return Ok(Err(complaint.replace(&self.own_files(), "")));
        }
        let (folder, versions) = (self.folder.display(), versions(&self.folder));
        Err(Error::Invalid(format!("cargo cannot build {folder} {versions}:\n{}", said.trim_end())))
    }

    /// How rustc's messages begin the paths of the crate's files.
    fn own_files(&self) -> String {
        format!("{}{}", self.name, std::path::MAIN_SEPARATOR)
    }

    /// `collect` is given the PTX while no other build can change the target's folder.
    fn build<T>(
        &self,
        job: Job,
        before_first_build: impl FnOnce(),
        collect: impl FnOnce(String, &Target) -> T,
    ) -> Result<Built<T>> {
        let scratch = Scratch::open(&self.target_folder)
            .map_err(|error| cannot_write(&self.target_folder, error))?;
        let target = Target::prepare(&self.folder, &self.target_folder, &scratch.path)?;
        if scratch.is_new {
            before_first_build();
        }
        // Whether a build script has to run again, cargo still decides by dates.
        for package in self.local.iter().filter(|package| package.script == Script::Needed) {
            output(target.cargo("clean", job.arch).args(["--package", &package.name]))?;
        }
        // Several crates of one name may share a target folder.
        let key = hash((&self.workspace, job.selection, job.arch, job.settings));
        let kept = Kept::take(scratch.path.join(format!("{}-{key:x}.s", self.name)));
        let mut cargo = target.cargo("rustc", job.arch);
        cargo
            .args(job.selection)
            .args(self.cargo_arguments(job.settings))
            .args(["--crate-type=staticlib", "--", "-Zverbose-asm", "--emit=asm=-"])
            // Whatever the crate's profile says, since `mend` knows only optimised code.
            .arg("-Copt-level=3")
            // Debug assertions would bring `core`'s checks of its unsafe functions into the kit's code.
            .arg("-Zub-checks=no")
            .args(["--cfg", &kept.stamp])
            // Only the workspace's own paths are relative, so only they get this prefix.
            .arg(format!("--remap-path-prefix=={}", self.name))
            .args(job.flags);
        let output = run(cargo.stderr((job.messages)()))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if !output.status.success() {
            return Ok(Err(text(&output.stderr)));
        }
        Ok(Ok(collect(self.ptx_of(&kept.update(text(&output.stdout)), &target), &target)))
    }

    fn cargo_arguments(&self, Settings { features, has_checks }: Settings) -> Vec<String> {
        let mut arguments = Vec::new();
        if let Some(features) = features {
            arguments.extend(["--no-default-features".into(), format!("--features={features}")]);
        }
        for Package { name, script, .. } in &self.local {
            if let Script::Skipped { links } = script {
                arguments.push(format!("--config=target.{TRIPLE}.'{links}'.rustc-cfg=[]"));
            }
            if has_checks && !name.starts_with("warplab-kit") {
                let on = |check| format!("--config=profile.ptx.package.'{name}'.{check}=true");
                arguments.extend(["overflow-checks", "debug-assertions"].map(on));
            }
        }
        arguments
    }

    fn ptx_of(&self, assembly: &str, target: &Target) -> String {
        let atomics = fs::read_to_string(target.rust_src.join("core/src/sync/atomic.rs"));
        let ptx = mend::mend(assembly, &atomics.unwrap_or_default());
        let ptx = finish::finish(&lines::attribute(&ptx, &self.name, |file| self.label(file)));
        // LLVM states the oldest version that its own instructions need, and `asm!` may need a later one.
        let version =
            ptx.lines().next().filter(|line| *line < ".version 8.4").unwrap_or(".version 8.4");
        ptx.replacen(version, ".version 8.4", 1)
    }

    /// A file of the workspace, by way of the folder that the user named, so that reports lead to it.
    fn label(&self, file: &str) -> String {
        let (path, root) =
            (self.workspace.join(file), std::path::absolute(&self.folder).unwrap_or_default());
        let path = path.strip_prefix(root).map_or(path.clone(), |inside| self.folder.join(inside));
        let parts = path.components().filter(|part| *part != Component::CurDir);
        parts.collect::<PathBuf>().to_string_lossy().replace('\\', "/").replace('"', "'")
    }
}

/// A package and all that it reaches by path. `known` saves asking cargo about some of them.
fn reached_by_path(manifest: PathBuf, mut known: Vec<Package>) -> Result<Vec<Package>> {
    let (mut pending, mut seen, mut reached) = (vec![manifest], BTreeSet::new(), Vec::new());
    while let Some(manifest) = pending.pop() {
        if !manifest.is_file() || !seen.insert(manifest.clone()) {
            continue;
        }
        if !known.iter().any(|package| package.manifest == manifest) {
            let other = Workspace::of(&manifest.with_file_name(""), Stdio::null())?;
            known.extend(other.into_iter().flat_map(|workspace| workspace.packages));
        }
        let Some(position) = known.iter().position(|it| it.manifest == manifest) else { continue };
        let package = known.swap_remove(position);
        let folders = package.dependencies.iter().filter_map(|it| it.path.as_ref());
        pending.extend(folders.map(|folder| folder.join("Cargo.toml")));
        reached.push(package);
    }
    Ok(reached)
}
