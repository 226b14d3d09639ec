//! `new`: a crate for the user's own kernels and their host.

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
    let created = crates::create(folder, plain)?;
    reply.set("name", created.name);
    reply.set("crate", folder.to_string_lossy());
    let made = format!("Made {}, with a kernel in src/lib.rs.", folder.display());
    if plain {
        reply.line(format!("{made} Its first lines say how to compile it."));
    } else {
        reply.line(format!("{made} Its host is src/main.rs. In that folder, try:"));
        reply.line(format!("  {BOLD}cargo run{BOLD:#}"));
        reply.line(format!("  {BOLD}warplab verify tiled --crate .{BOLD:#}"));
        if created.is_member {
            reply.line("It joins the workspace around it. To use a GPU, and for a fast simulator, move the end of its Cargo.toml to that workspace's.");
        }
    }
    Ok(())
}
