//! Rasterisation: the order in which blocks take the tiles of C.

use crate::sizes::{Tiling, RASTER_HEIGHT};
use cuda_std::thread;

#[inline(always)]
pub fn ceil_div(length: u32, piece: usize) -> u32 {
    (length + piece as u32 - 1) / piece as u32
}

/// Quotient and remainder, with no panic for zero: ptxas 12.4 gives every role of a kernel the
/// fewest registers that any of them has, if they share so much as a `trap`.
#[inline(always)]
pub fn divide(number: u32, by: u32) -> (u32, u32) {
    let quotient = number.checked_div(by).unwrap_or(0);
    (quotient, number - quotient * by)
}

/// The row and column of tile `number`, in a grid of tiles `down` high and `across` wide. Tiles
/// are numbered down the columns of a band, which is `height` tiles high.
///
/// ```text
///  0  3  6  9
///  1  4  7 10      Tiles that run at the same time form a square, not a long row. So they
///  2  5  8 11      need few rows of A and few columns of B, and find them in the L2 cache.
/// 21 18 15 12      Each band turns back, to start where the last one left B.
/// 22 19 16 13
/// ```
#[inline(always)]
pub fn place(number: u32, down: u32, across: u32, height: u32) -> [usize; 2] {
    // Two divisions would be a good part of a small GEMM's time.
    if across == 1 {
        return [number as usize, 0];
    }
    let (band, within) = divide(number, height * across);
    let (col, row) = divide(within, (down - band * height).min(height));
    let row = band * height + row;
    [row as usize, if band % 2 == 0 { col } else { across - 1 - col } as usize]
}

/// The top left element of this block's tile of C. The grid's x counts tiles or, if all run at once
/// anyway, its x and y are the tile's row and column.
#[inline(always)]
pub fn tile_origin(tiling: Tiling, m: u32, n: u32) -> [usize; 2] {
    let across = if thread::grid_dim_y() > 1 { 1 } else { ceil_div(n, tiling.n) };
    let [row, col] =
        place(thread::block_idx_x(), ceil_div(m, tiling.m), across, RASTER_HEIGHT as u32);
    [row * tiling.m, (col + thread::block_idx_y() as usize) * tiling.n]
}
