//! Which block does which part of the product.

use crate::tilings::Tiling;
use core::ops::Range;
use cuda_std::thread;

/// Tiles are numbered down the columns of a band this many tiles high.
const BAND: u32 = 8;

#[inline(always)]
pub fn pieces(length: u32, piece: usize) -> u32 {
    (length + piece as u32 - 1) / piece as u32
}

/// Quotient and remainder, with no panic for zero: ptxas 12.4 gives every role of a kernel the
/// fewest registers that any of them has, if they share so much as a `trap`.
#[inline(always)]
pub fn divide(number: u32, by: u32) -> (u32, u32) {
    let quotient = number.checked_div(by).unwrap_or(0);
    (quotient, number - quotient * by)
}

/// The row and column of tile `number`, in a grid of tiles `down` high and `across` wide.
///
/// ```text
///  0  3  6  9
///  1  4  7 10      Tiles that run at the same time form a patch, not a long row. So they
///  2  5  8 11      need few rows of A and few columns of B, and find them in the L2 cache.
/// 21 18 15 12      Each band turns back, to start where the last one left B.
/// 22 19 16 13
/// ```
#[inline(always)]
pub fn place(number: u32, down: u32, across: u32) -> [usize; 2] {
    let (band, within) = divide(number, BAND * across);
    let (col, row) = divide(within, (down - band * BAND).min(BAND));
    let row = band * BAND + row;
    [row as usize, if band % 2 == 0 { col } else { across - 1 - col } as usize]
}

/// The top left element of this block's tile of C, where the grid's x counts tiles.
#[inline(always)]
pub fn corner(tiling: Tiling, rows: u32, cols: u32) -> [usize; 2] {
    let [row, col] =
        place(thread::block_idx_x(), pieces(rows, tiling.rows), pieces(cols, tiling.cols));
    [row * tiling.rows, col * tiling.cols]
}

/// The values of r that this block sums over, where the grid's y cuts the inner size into slices.
/// Each slice has a C of its own, and `sum_slices` adds them up.
#[inline(always)]
pub fn slice(tiling: Tiling, inner: u32) -> Range<u32> {
    let slices = thread::grid_dim_y();
    let (steps, _) = divide(pieces(inner, tiling.depth) + slices - 1, slices);
    let length = steps * tiling.depth as u32;
    let start = inner.min(thread::block_idx_y() * length);
    start..inner.min(start + length)
}
