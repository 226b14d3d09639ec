//! Rasterisation: the order in which blocks take the tiles of an output.
//!
//! A GPU starts blocks along x first. So those that run at the same time make a long row of tiles, for
//! which a product needs all of B. With `#[raster(3)]` they go down bands of 3 tiles instead:
//!
//! ```text
//!  0  1  2  3          0  3  6  9      the block that takes each tile, in the order of starting
//!  4  5  6  7          1  4  7 10
//!  8  9 10 11          2  5  8 11      Tiles that run together then form a square, which needs
//! 12 13 14 15         12 13 14 15      few rows of A and few columns of B, and finds them in L2.
//! ```
//!
//! Where lower tiles take longer, as under a causal mask, a GPU ends sooner if those start first. With
//! `#[bottom_up(2)]`, blocks go up 2 matrices of a batch at a time:
//!
//! ```text
//!  0   3   6   9       4   5  10  11     four matrices, each a column of three tiles
//!  1   4   7  10       2   3   8   9
//!  2   5   8  11       0   1   6   7
//! ```

use crate::raw;
use crate::thread::{block_idx, Dim3};

/// By the height of a band. It only shuffles the grid, so each tile still has one block.
#[derive(Clone, Copy)]
pub(crate) struct Raster(u32);

impl Raster {
    pub const ROW_BY_ROW: Self = Self(1);

    #[inline(always)]
    pub fn new(height: usize) -> Self {
        // A band's blocks are counted in 32 bits, in which a GPU divides much faster.
        let fits = height > 0
            && height <= 0xffff
            && height * raw::grid_dim()[0] as usize <= u32::MAX as usize;
        Self(if fits { height as u32 } else { 1 })
    }

    /// This block's tile.
    #[inline(always)]
    pub fn tile(self) -> Dim3 {
        if self.0 == 1 {
            return block_idx();
        }
        let ([x, y, z], across) = (raw::block_idx(), raw::grid_dim()[0]);
        let (top, rows) = self.band(y);
        let number = (y - top) * across + x;
        Dim3 { x: (number / rows) as usize, y: (top + number % rows) as usize, z: z as usize }
    }

    /// The block that takes a tile.
    #[inline(always)]
    pub fn block_of(self, tile: Dim3) -> Dim3 {
        let [across, down, _] = raw::grid_dim();
        if self.0 == 1 || tile.x >= across as usize || tile.y >= down as usize {
            return tile;
        }
        let (top, rows) = self.band(tile.y as u32);
        let number = tile.x as u32 * rows + tile.y as u32 - top;
        let below = number.checked_div(across).unwrap_or(0);
        Dim3 { x: (number - below * across) as usize, y: (top + below) as usize, z: tile.z }
    }

    /// The first row of the band that has this row, and how many it has.
    #[inline(always)]
    fn band(self, row: u32) -> (u32, u32) {
        let top = row - row % self.0.max(1);
        (top, (raw::grid_dim()[1] - top).min(self.0).max(1))
    }
}

/// By how many matrices go together. It too only shuffles the grid.
#[derive(Clone, Copy)]
pub(crate) struct BottomUp {
    /// Apart from the number, so that the compiler knows it, and works a block's tile out only once.
    is_on: bool,
    matrices: u32,
}

impl BottomUp {
    pub const OFF: Self = Self { is_on: false, matrices: 1 };

    /// A grid has under 2¹⁶ blocks along y and along z, so a band's are counted in 32 bits.
    #[inline(always)]
    pub fn new(matrices: usize) -> Self {
        Self { is_on: true, matrices: matrices.clamp(1, 0xffff) as u32 }
    }

    /// The tile that takes the place of this one.
    #[inline(always)]
    pub fn tile(self, block: Dim3) -> Dim3 {
        if !self.is_on {
            return block;
        }
        let (down, (first, count)) = (raw::grid_dim()[1], self.band(block.z as u32));
        let number = (block.z as u32 - first) * down + block.y as u32;
        let (y, z) = (down - 1 - number / count, first + number % count);
        Dim3 { x: block.x, y: y as usize, z: z as usize }
    }

    /// The other way round.
    #[inline(always)]
    pub fn block_of(self, tile: Dim3) -> Dim3 {
        let [_, down, deep] = raw::grid_dim();
        if !self.is_on || tile.y >= down as usize || tile.z >= deep as usize {
            return tile;
        }
        let (first, count) = self.band(tile.z as u32);
        let number = (down - 1 - tile.y as u32) * count + tile.z as u32 - first;
        let behind = number.checked_div(down).unwrap_or(0);
        Dim3 { x: tile.x, y: (number - behind * down) as usize, z: (first + behind) as usize }
    }

    /// The first matrix of the band that has this one, and how many it has.
    #[inline(always)]
    fn band(self, z: u32) -> (u32, u32) {
        let first = z - z % self.matrices;
        (first, (raw::grid_dim()[2] - first).min(self.matrices).max(1))
    }
}
