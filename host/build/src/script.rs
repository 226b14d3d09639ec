//! A crate's build script: compiles its kernels, and leaves them where its launchers look.

use std::path::{Path, PathBuf};
use std::{env, fs};

use warplab_ptx::{Module, is_library};

use crate::compile::{KernelCrate, Settings};
use crate::error::{Error, Result};
use crate::finish::{refusal, too_new};
use crate::inputs::Inputs;
use crate::kept::hash;
use crate::target::{ARCHITECTURES, cannot_write};

/// Names a PTX file to take in place of compiling, such as rust-cuda's.
const GIVEN_PTX: &str = "WARPLAB_PTX";

/// Compiles the kernels of this crate's library for any GPU from Turing on, or from the oldest that has
/// the instructions which they use. Call it from `build.rs`.
///
/// They check overflow and `debug_assert!` if the profile has debug assertions. If they do not
/// compile, the error comes when the library is compiled, beside rustc's own.
///
/// With `WARPLAB_PTX=FILE`, that PTX is taken instead. It has to be from the same source.
pub fn kernels() {
    run(None);
}

/// As [`kernels`], for GPUs of this architecture or later: one of [`ARCHITECTURES`].
///
/// ```no_run
/// warplab_build::kernels_for("90a");
/// ```
pub fn kernels_for(arch: &str) {
    run(Some(arch));
}

fn run(arch: Option<&str>) {
    println!("cargo::rerun-if-changed=build.rs");
    if variable("CARGO_CFG_TARGET_OS") == "cuda" {
        return;
    }
    if let Err(error) = write_program(arch) {
        println!("cargo::error={error}");
    }
}

/// The file holds one expression, a `warplab_runtime::typed::Program`.
fn write_program(arch: Option<&str>) -> Result<()> {
    let out = env::var_os("OUT_DIR").map(PathBuf::from);
    let out = out.ok_or_else(|| Error::Invalid("only a build script can call this".into()))?;
    let kernels = KernelCrate::open(".".as_ref())?.building_in(target_folder(&out));
    // A script that fails would hide rustc's errors, and take the launchers away from an editor.
    let program = program(&kernels, arch, &out).or_else(|error| {
        println!("cargo::rerun-if-changed={}", out.join("never-written").display());
        write(
            &out.join("errors.txt"),
            &format!("the kernels did not compile for the GPU\n{error}"),
        )?;
        Ok::<_, Error>("compile_error!(include_str!(\"errors.txt\"))\n".into())
    })?;
    let path = out.join("program.rs");
    write(&path, &program)?;
    println!("cargo::rustc-env=WARPLAB_PROGRAM={}", path.display());
    println!("cargo::rustc-env=WARPLAB_LIBRARY={}", kernels.library);
    Ok(())
}

fn program(kernels: &KernelCrate, arch: Option<&str>, out: &Path) -> Result<String> {
    println!("cargo::rerun-if-env-changed={GIVEN_PTX}");
    let given = env::var_os(GIVEN_PTX).filter(|path| !path.is_empty()).map(PathBuf::from);
    let ptx = match &given {
        Some(path) => fs::read_to_string(path).map_err(|error| {
            Error::Invalid(format!("{GIVEN_PTX}: cannot read {}: {error}", path.display()))
        })?,
        None => compile(kernels, arch.unwrap_or(ARCHITECTURES[0]))?,
    };
    let module = Module::parse(ptx).map_err(|cause| Error::Invalid(cause.to_string()))?;
    if let Some(cause) =
        refusal(&module).or_else(|| too_new(&module, arch.filter(|_| given.is_none())))
    {
        return Err(Error::Invalid(cause));
    }
    let named = module.files.iter().filter(|name| !is_library(name));
    let sources: Vec<_> = named.filter_map(|name| Some((&**name, find_source(name)?))).collect();
    if let Some(given) = &given {
        watch_given_ptx(given, sources.iter().map(|(_, path)| path));
    }
    write(&out.join("kernels.ptx"), &module.text)?;

    let entries: Vec<&str> = module.entries.iter().map(|entry| &*entry.name).collect();
    let sources: Vec<_> = (sources.iter())
        .filter_map(|(name, path)| Some((name, fs::read_to_string(path).ok()?)))
        .collect();
    Ok(format!(
        "::warplab_runtime::typed::Program {{\nid: \"{:x}\",\nptx: ::core::include_str!(\"kernels.ptx\"),\n\
         entries: &{entries:?},\nsources: &{sources:?},\n}}\n",
        hash((&module.text, &sources))
    ))
}

fn compile(kernels: &KernelCrate, arch: &str) -> Result<String> {
    if !ARCHITECTURES.contains(&arch) {
        let known = ARCHITECTURES.join(", ");
        return Err(Error::Invalid(format!("the architecture `{arch}` is not one of {known}")));
    }
    let settings = Settings {
        features: Some(&variable("CARGO_CFG_FEATURE")),
        has_checks: env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some(),
    };
    let (ptx, Inputs { files, variables }) = kernels.compile_for_script(arch, settings)?;
    files.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    variables.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
    Ok(ptx)
}

/// Nothing rebuilds it, so whoever edits a kernel has to hear of that.
fn watch_given_ptx<'a>(ptx: &Path, sources: impl Iterator<Item = &'a PathBuf>) {
    println!("cargo::rerun-if-changed={}", ptx.display());
    let date = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    for source in sources {
        println!("cargo::rerun-if-changed={}", source.display());
        if date(source) > date(ptx) {
            let (ptx, source) = (ptx.display(), source.display());
            println!("cargo::warning={GIVEN_PTX}: {ptx} is older than {source}");
        }
    }
}

/// PTX names its files from wherever its compiler ran, which may be outside the crate's folder.
fn find_source(name: &str) -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let folder = format!("{}/", here.file_name()?.display());
    let inside = name.match_indices(&folder).map(|(start, _)| &name[start + folder.len()..]);
    [name].into_iter().chain(inside).map(PathBuf::from).find(|path| path.is_file())
}

/// From `TARGET/[TRIPLE/]PROFILE/build/…/out`. `warplab verify` builds there too, so they share `core`.
fn target_folder(out: &Path) -> &Path {
    let build = out.ancestors().skip(2).find(|folder| folder.ends_with("build"));
    let folder = build.and_then(|build| build.ancestors().nth(2)).unwrap_or(out);
    folder.parent().filter(|_| folder.ends_with(variable("TARGET"))).unwrap_or(folder)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| cannot_write(path, error))
}
