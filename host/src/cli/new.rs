//! `new`: a crate for the user's own kernels.

use std::path::PathBuf;

use crate::crates;
use crate::error::Result;
use crate::views::reply::{BOLD, Reply};

#[derive(clap::Args)]
pub struct Args {
    /// Where to put it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the kernel in plain cuda_std, which only rust-cuda compiles
    #[arg(long)]
    plain: bool,
}

pub fn run(&Args { ref folder, plain }: &Args, reply: &mut Reply) -> Result<()> {
    reply.set("name", crates::create(folder, plain)?);
    reply.set("crate", folder.to_string_lossy());
    let made = format!("Made {}, with a kernel in src/lib.rs.", folder.display());
    if plain {
        reply.line(format!("{made} Its first lines say how to compile it."));
    } else {
        reply.line(format!("{made} In that folder, try:"));
        reply.line(format!("  {BOLD}warplab verify tiled --crate .{BOLD:#}"));
    }
    Ok(())
}
