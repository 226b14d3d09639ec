//! Having the driver encode a tensor map.

use super::driver::{self, Checked};
use crate::backend::Tiles;
use crate::error::{Error, Result};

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
    let element = match element_bytes {
        2 => UINT16,
        4 => UINT32,
        _ => return Err(Error::Invalid("a tensor map needs elements of 2 or 4 bytes".into())),
    };
    let mut encoded = TensorMap([0; 128]);
    // SAFETY: the map is 128 bytes aligned to 64, and each list is as long as rank 2 asks.
    unsafe {
        driver::cuTensorMapEncodeTiled(
            (&raw mut encoded).cast(),
            element,
            2,
            address,
            [tiles.cols as u64, tiles.rows as u64].as_ptr(),
            [(tiles.row_stride * element_bytes) as u64].as_ptr(),
            [128 / element_bytes as u32, tiles.tile_rows].as_ptr(),
            [1, 1].as_ptr(),
            NO_INTERLEAVE,
            SWIZZLE_128_BYTES,
            FETCH_128_BYTES_INTO_L2,
            FILL_WITH_ZERO,
        )
    }
    .or_report("encode a tensor map")?;
    Ok(encoded.0.into())
}
