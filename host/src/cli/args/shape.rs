//! The user's say in how a kernel is launched.

use warplab_ptx::launch::{check_block, check_grid};

use super::values;
use crate::error::{Error, Result};
use crate::ops::kernel::{Flag, Kernel, Overrides};
use crate::shapes::MAX_TILE;

#[derive(clap::Args)]
#[command(next_help_heading = "Launch shape")]
pub struct ShapeArgs {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::launch_shape)]
    grid: Option<[u32; 3]>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::launch_shape)]
    block: Option<[u32; 3]>,
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=MAX_TILE as i64), help = format!(
        "The side of a tile, from 1 to {MAX_TILE} [default: 2 for a C up to 8x8, else 16]"
    ))]
    tile: Option<u32>,
}

impl ShapeArgs {
    /// Refuses a flag that the kernel has no use for, and a shape that no device can launch.
    pub fn overrides(&self, kernel: &Kernel, has_own_ptx: bool) -> Result<Overrides> {
        self.block.map(check_block).transpose()?;
        self.grid.map(check_grid).transpose()?;
        let flags = [
            ("--ptx", has_own_ptx, kernel.takes(Flag::Ptx)),
            ("--grid", self.grid.is_some(), kernel.takes(Flag::Grid) || has_own_ptx),
            ("--block", self.block.is_some(), kernel.takes(Flag::Block) || has_own_ptx),
            ("--tile", self.tile.is_some(), kernel.takes(Flag::Tile)),
        ];
        if let Some((flag, ..)) = flags.iter().find(|(_, given, taken)| *given && !taken) {
            let hint = match kernel.takes(Flag::Tile) {
                true => "its launch shape follows from --tile",
                false => "`warplab list` shows the flags of each kernel",
            };
            return Err(Error::Invalid(format!("`{}` takes no {flag}; {hint}", kernel.name)));
        }
        Ok(Overrides { grid: self.grid, block: self.block, tile: self.tile })
    }
}
