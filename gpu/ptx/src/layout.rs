// Copied from gpu/kit/src/raw/layout.rs by `cargo xtask build-ptx`. Do not edit.

//! The sizes that the hardware gives to tiles. The host compiles this file too, to make room for them.

/// A swizzled tile has rows of 128 bytes, which is this many 16-bit values.
pub const ROW_VALUES: usize = 64;
/// Its pattern repeats every 8 rows, and it must start where the pattern does.
pub const TILE_ALIGNMENT: usize = 1024;
/// The most that one thread loads or stores at once: 16 bytes of 16-bit values.
pub const CHUNK_VALUES: usize = 8;

/// The threads of a warpgroup.
pub const WARPGROUP_THREADS: usize = 128;
/// The columns of C that their `wgmma` makes.
pub const WARPGROUP_N: usize = 64;

/// Of a `Swizzled` tile.
#[inline(always)]
pub const fn swizzled_bytes(rows: usize, cols: usize) -> usize {
    rows * cols * 2
}

/// Values from row to row of a matrix that threads copy into swizzled tiles. A copy moves at least
/// two values, so rows of an odd length are padded with zeros, to a whole chunk.
#[inline(always)]
pub const fn swizzled_stride(cols: u32) -> u32 {
    let spare = cols % 2 * (CHUNK_VALUES as u32 - 1);
    (cols + spare) & !spare
}

/// Of a `Shifted` tile.
#[inline(always)]
pub const fn shifted_bytes(rows: usize, cols: usize) -> usize {
    rows * (cols + CHUNK_VALUES) * 2
}

/// Of a `Padded` tile.
#[inline(always)]
pub const fn padded_bytes(rows: usize, cols: usize, padding: usize) -> usize {
    rows * (cols + padding) * 4
}

/// Of an `EpilogueTile` tile.
#[inline(always)]
pub const fn epilogue_tile_bytes(rows: usize, cols: usize, element_bytes: usize) -> usize {
    rows * (cols * element_bytes + 16)
}
