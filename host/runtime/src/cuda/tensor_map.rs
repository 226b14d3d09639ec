//! Having the driver encode a tensor map.

use super::driver::{self, Checked};
use crate::error::Result;
use crate::tiles::Tiles;

#[repr(C, align(64))]
struct TensorMap([u8; 128]);

// Values of the driver's `CUtensorMap*` enums.
const UINT16: u32 = 1;
const UINT32: u32 = 2;
const NO_INTERLEAVE: u32 = 0;
const SWIZZLE_128_BYTES: u32 = 3;
const FETCH_128_BYTES_INTO_L2: u32 = 2;
const FILL_WITH_ZERO: u32 = 0;

pub fn encode(tiles: Tiles, address: u64, element_bytes: usize) -> Result<Vec<u8>> {
    // TMA only moves bits, so an element's size is all that it needs to know.
    let element = if element_bytes == 2 { UINT16 } else { UINT32 };
    let (mut rank, mut sides, mut strides, mut tile) = (0, [0; 4], [0; 4], [0; 4]);
    for axis in tiles.axes(element_bytes) {
        (sides[rank], strides[rank], tile[rank]) = (axis.side.into(), axis.stride_bytes, axis.tile);
        rank += 1;
    }
    let mut encoded = TensorMap([0; 128]);
    // SAFETY: the map is 128 bytes aligned to 64, and each list is at least as long as the rank asks.
    unsafe {
        driver::cuTensorMapEncodeTiled(
            (&raw mut encoded).cast(),
            element,
            rank as u32,
            address,
            sides.as_ptr(),
            // The innermost axis has none.
            strides[1..].as_ptr(),
            tile.as_ptr(),
            [1; 4].as_ptr(),
            NO_INTERLEAVE,
            SWIZZLE_128_BYTES,
            FETCH_128_BYTES_INTO_L2,
            FILL_WITH_ZERO,
        )
    }
    .or_report("encode a tensor map")?;
    Ok(encoded.0.into())
}
