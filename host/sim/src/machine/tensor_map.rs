//! How the copy engine and the tensor cores see a matrix.

use crate::memory::little_endian;

/// A matrix as the copy engine sees it, in tiles whose rows are 128 bytes wide and swizzled.
#[derive(Clone, Copy, Debug)]
pub struct TensorMap {
    pub address: u64,
    pub element_bytes: u64,
    pub rows: u64,
    pub cols: u64,
    pub row_stride_bytes: u64,
    pub tile_rows: u64,
}

/// The driver's own encoding is not published, so the simulator has one of its own.
const SIGNATURE: u64 = u64::from_le_bytes(*b"tile map");

impl TensorMap {
    /// The 128 bytes to pass to a kernel.
    pub fn encode(&self) -> Vec<u8> {
        let Self { address, element_bytes, rows, cols, row_stride_bytes, tile_rows } = *self;
        let mut bytes =
            [SIGNATURE, address, element_bytes, rows, cols, row_stride_bytes, tile_rows]
                .map(u64::to_le_bytes)
                .concat();
        bytes.resize(128, 0);
        bytes
    }

    /// None unless it is one that the driver would have accepted.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let words = bytes.first_chunk::<128>()?;
        let [signature, address, element_bytes, rows, cols, row_stride_bytes, tile_rows] =
            std::array::from_fn(|word| little_endian(&words[8 * word..][..8]));
        let sound = signature == SIGNATURE
            && matches!(element_bytes, 1 | 2 | 4 | 8)
            && (address | row_stride_bytes).is_multiple_of(16)
            && (1..=256).contains(&tile_rows);
        sound.then_some(Self { address, element_bytes, rows, cols, row_stride_bytes, tile_rows })
    }
}

/// Spreads the 16-byte pieces of rows that are `width` bytes wide over the banks.
pub fn swizzle(address: u64, width: u64) -> u64 {
    address ^ (address >> 7 & (width / 16 - 1)) << 4
}
