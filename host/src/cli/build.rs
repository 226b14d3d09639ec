//! `build`: from a kernel crate to a PTX file, with the stock rustc.

use std::path::PathBuf;

use super::args::ptx::{arch, compile};
use crate::crates::{KernelCrate, build_error};
use crate::error::{Error, Result};
use crate::files::Output;
use crate::views::reply::Reply;

#[derive(clap::Args)]
pub struct Args {
    /// The kernel crate
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Where the PTX goes [default: DIR/NAME.ptx, after the crate]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The oldest GPU that it has to run on: 75, 80, 86, 89, 90 or 90a [default: the oldest that can]
    #[arg(long, value_name = "SM", value_parser = arch)]
    arch: Option<&'static str>,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let kernels = KernelCrate::open(&args.folder).map_err(build_error)?;
    let path = args.out.clone().unwrap_or_else(|| {
        args.folder.strip_prefix(".").unwrap_or(&args.folder).join(format!("{}.ptx", kernels.name))
    });
    if path.extension().is_some_and(|extension| extension == "rs" || extension == "toml") {
        return Err(Error::Invalid(format!(
            "{} is named like a source file, not like PTX",
            path.display()
        )));
    }
    let out = Output::new(&path)?;
    let module = compile(&kernels, args.arch, reply)?;
    out.write(|writer| writer.write_all(module.text.as_bytes()))?;

    let entries: Vec<&str> = module.entries.iter().map(|entry| entry.name.as_str()).collect();
    reply.fact("kernels", entries.join(", "));
    reply.fact("saved", format!("{}, for {}", path.display(), module.target));
    reply.set("entries", entries);
    reply.set("target", &module.target);
    reply.set("ptx", path.to_string_lossy());
    Ok(())
}
