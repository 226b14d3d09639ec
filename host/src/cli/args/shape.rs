//! The user's say in how a kernel is launched.

use warplab_ops::sizes::MAX_TILE;
use warplab_ptx::launch::{check_block, check_grid};

use super::values;
use crate::error::{Error, Result};
use crate::ops::kernel::{Flag, Kernel, Overrides};

const MAX_OWN_TILE: usize = 1 << 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Launch shape")]
pub struct ShapeArgs {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::launch_shape)]
    grid: Option<[u32; 3]>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::launch_shape)]
    block: Option<[u32; 3]>,
    #[arg(long, value_name = "K|ROWSxCOLS", value_parser = tile, help = format!(
        "The part of C that a block covers: in `tiled`, K from 1 to {MAX_TILE} [default: 2 for a C up \
         to 8x8, else 16]; in your own kernel, any"
    ))]
    tile: Option<[u32; 2]>,
}

fn tile(text: &str) -> std::result::Result<[u32; 2], String> {
    let sides = values::sides(&text.replace(',', "x"))?.0;
    match sides[..] {
        _ if sides.iter().any(|side| !(1..=MAX_OWN_TILE).contains(side)) => {
            Err(format!("a side of a tile is from 1 to {MAX_OWN_TILE}"))
        }
        [side] => Ok([side as u32; 2]),
        [rows, cols] => Ok([rows as u32, cols as u32]),
        _ => Err("a tile has rows and columns, as in 64x64".to_owned()),
    }
}

impl ShapeArgs {
    /// Refuses a flag that the kernel has no use for, and a shape that no device can launch.
    pub fn overrides(&self, kernel: &Kernel, has_own_ptx: bool) -> Result<Overrides> {
        self.block.map(check_block).transpose()?;
        self.grid.map(check_grid).transpose()?;
        let takes_tile = kernel.takes(Flag::Tile) || has_own_ptx && kernel.takes_any_tile();
        let flags = [
            ("--ptx", has_own_ptx, kernel.takes(Flag::Ptx)),
            ("--grid", self.grid.is_some(), kernel.takes(Flag::Grid) || has_own_ptx),
            ("--block", self.block.is_some(), kernel.takes(Flag::Block) || has_own_ptx),
            ("--tile", self.tile.is_some(), takes_tile),
        ];
        if let Some((flag, ..)) = flags.iter().find(|(_, given, taken)| *given && !taken) {
            let hint = match kernel.takes(Flag::Tile) {
                true => "its launch shape follows from --tile",
                false => "`warplab list` shows the flags of each kernel",
            };
            return Err(Error::Invalid(format!("`{}` takes no {flag}; {hint}", kernel.name)));
        }
        let is_odd = |[rows, cols]: [u32; 2]| rows != cols || rows as usize > MAX_TILE;
        if !has_own_ptx && self.tile.is_some_and(is_odd) {
            return Err(Error::Invalid(format!(
                "--tile: the tile of `{}` is square, with a side in 1..={MAX_TILE}",
                kernel.name
            )));
        }
        Ok(Overrides { grid: self.grid, block: self.block, tile: self.tile })
    }
}
