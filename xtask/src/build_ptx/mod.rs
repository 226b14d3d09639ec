//! `cargo xtask build-ptx`: from Rust to PTX.

mod assemble;
mod compile;
mod crates_io;
mod explain;
mod header;
mod manifest;
mod shorten;
mod sizes;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use warplab_build::{refusal, too_new};
use warplab_ptx::Module;

use crate::toolchain::Toolchain;
use compile::GpuCrate;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing: compile every file afresh, and fail if one differs from gpu/ptx/
    #[arg(long, conflicts_with = "own_crate")]
    check: bool,
    /// Compile this crate instead: one from `warplab new`, with or without --plain
    #[arg(long = "crate", value_name = "PATH", requires = "out")]
    own_crate: Option<PathBuf>,
    /// Where the PTX of --crate goes
    #[arg(long, value_name = "FILE", requires = "own_crate")]
    out: Option<PathBuf>,
    /// The oldest GPU that --crate must run on [default: the oldest that can]
    #[arg(long, requires = "own_crate", value_parser = ["75", "80", "86", "89", "90", "90a"])]
    arch: Option<String>,
    /// Where a first run gets Rust 1.63: `rustup`, `apt`, or the path or URL of Debian 12's rust-src
    /// package [default: apt on Debian 12, else rustup and then apt]
    #[arg(long, value_name = "SOURCE")]
    rust_from: Option<String>,
    /// List each kernel's registers, as ptxas counts them
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(args: &Args) -> Result<()> {
    match (&args.own_crate, &args.out) {
        (Some(path), Some(out)) => build_own_crate(path, out, args),
        _ => build_our_kernels(args),
    }
}

fn build_own_crate(path: &Path, out: &Path, args: &Args) -> Result<()> {
    // Line tables name the files as the user named the crate, so the checker finds them from here.
    let own = GpuCrate::read(path, path)?;
    let folder = out.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    ensure!(folder.is_dir() && !out.is_dir(), "cannot write a file at {}", out.display());
    let toolchain = Toolchain::open(args.rust_from.as_deref(), check_toolchain)?;
    let arch = args.arch.as_deref().unwrap_or("75");
    let ptx = own.compile(&toolchain, arch, None)?.ptx;
    // What does not parse is left to ptxas, which says why.
    let module = Module::parse(&ptx).ok();
    let refused =
        |module: &Module| refusal(module).or_else(|| too_new(module, args.arch.as_deref()));
    if let Some(cause) = module.as_deref().and_then(refused) {
        bail!("{cause}");
    }
    let arch = module.as_ref().map_or(arch, |module| module.target.trim_start_matches("sm_"));
    let report = assemble::assemble(&toolchain, &ptx, arch)?;
    ensure!(!report.kernels.is_empty(), "{} has no #[kernel] function", path.display());
    if args.verbose {
        eprint!("{report}");
    }
    for warning in explain::stack_frames(&ptx).into_iter().chain(report.spills()) {
        eprintln!("warning: {warning}");
    }
    replace(out, folder, &ptx)
}

fn our_crate() -> Result<GpuCrate> {
    GpuCrate::read(&crate::root().join("gpu"), Path::new("gpu"))
}

/// A new toolchain has to make the committed PTX of the teaching kernels, if their source is unchanged.
fn check_toolchain(toolchain: &Toolchain) -> Result<()> {
    let committed =
        fs::read_to_string(crate::root().join("gpu/ptx/teaching.ptx")).unwrap_or_default();
    if !header::is_fresh(&committed) {
        eprintln!("    Skipped, since gpu/ptx/teaching.ptx is older than its source.");
        return Ok(());
    }
    let gpu = our_crate()?;
    let compiled = gpu.compile(toolchain, &gpu.ptx_files["teaching"], Some("teaching"))?;
    let ptx = header::prepend(&compiled.sources, &compiled.ptx)?;
    ensure!(ptx == committed, "this toolchain's PTX differs from gpu/ptx/teaching.ptx");
    Ok(())
}

fn build_our_kernels(args: &Args) -> Result<()> {
    let gpu = our_crate()?;
    let folder = crate::root().join("gpu/ptx");
    let toolchain = Toolchain::open(args.rust_from.as_deref(), check_toolchain)?;
    let mut problems = Vec::new();
    for (copy, text) in sizes::stale_copies()? {
        if args.check {
            problems.push(format!("{} differs: run `cargo xtask build-ptx`", copy.display()));
        } else {
            replace(&copy, &folder, &text)?;
        }
    }
    for (feature, arch) in &gpu.ptx_files {
        let name = format!("{feature}.ptx");
        let committed = fs::read_to_string(folder.join(&name)).unwrap_or_default();
        if !args.check && header::is_fresh(&committed) {
            eprintln!("gpu/ptx/{name} is up to date");
            continue;
        }
        let mut compiled = gpu.compile(&toolchain, arch, Some(feature))?;
        if compiled.ptx.len() > shorten::LONG_BYTES {
            compiled.ptx = shorten::shorten(&compiled.ptx)?;
        }
        let ptx = header::prepend(&compiled.sources, &compiled.ptx)?;
        // The tuned kernels are tuned for sm_90, so they may not spill there either.
        for target in [Some(arch.as_str()), (!arch.starts_with("90")).then_some("90")] {
            let Some(target) = target else { continue };
            let report = assemble::assemble(&toolchain, &ptx, target)?;
            if args.verbose {
                eprint!("{report}");
            }
            if let Err(slowness) = report.require_full_speed() {
                problems.push(format!("gpu/ptx/{name}, for sm_{target}: {slowness}"));
            }
        }
        if !args.check {
            replace(&folder.join(&name), &folder, &ptx)?;
        } else if ptx == committed {
            eprintln!("gpu/ptx/{name} is what its source compiles to");
        } else {
            problems.push(format!("gpu/ptx/{name} differs: run `cargo xtask build-ptx`"));
        }
    }
    let files = crate::hash::files_under("gpu/ptx")?.into_iter();
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "ptx")) {
        let feature = file.file_stem().unwrap_or_default().to_string_lossy();
        ensure!(gpu.ptx_files.contains_key(&*feature), "nothing generates {}", file.display());
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

/// Writes a new file in `folder` and renames it, so that a failure leaves the old one whole.
fn replace(path: &Path, folder: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        // Made as any new file is. tempfile's own would be private to this user.
        let mut file = tempfile::Builder::new().make_in(folder, |new| fs::File::create_new(new))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Wrote {}", path.strip_prefix(crate::root()).unwrap_or(path).display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn committed_files() -> Vec<(String, String, String)> {
        let gpu = our_crate().unwrap();
        assert!(!gpu.ptx_files.is_empty());
        let read = |name: &str| fs::read_to_string(crate::root().join(name)).unwrap();
        (gpu.ptx_files.into_iter())
            .map(|(feature, arch)| (format!("gpu/ptx/{feature}.ptx"), arch))
            .map(|(name, arch)| (read(&name), name, arch))
            .collect()
    }

    #[test]
    fn the_committed_ptx_is_not_stale() {
        for (ptx, name, _) in committed_files() {
            assert!(header::is_fresh(&ptx), "{name} is stale: run `cargo xtask build-ptx`");
        }
    }

    /// A `.target` that ends in `debug` is run unoptimised.
    #[test]
    fn the_committed_ptx_has_line_tables_and_is_optimised() {
        for (ptx, name, arch) in committed_files() {
            assert!(ptx.contains(&format!("\n.target sm_{arch}\n")), "{name}");
            let files: Vec<&str> = ptx.lines().filter(|line| line.contains(".file")).collect();
            assert!(files.iter().any(|line| line.contains("\"gpu/src/")), "{name}");
            assert!(files.iter().all(|line| !line.contains("\"/")), "{name} has an absolute path");
        }
    }
}
