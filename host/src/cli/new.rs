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
}

pub fn run(Args { folder }: &Args, reply: &mut Reply) -> Result<()> {
    reply.set("name", crates::create(folder)?);
    reply.set("crate", folder.to_string_lossy());
    reply.line(format!(
        "Made {}, with a kernel in src/lib.rs. In that folder, try:",
        folder.display()
    ));
    reply.line(format!("  {BOLD}warplab verify tiled --crate .{BOLD:#}"));
    Ok(())
}
