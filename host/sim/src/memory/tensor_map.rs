//! How TMA sees an array of up to five dimensions, and the tiles that it moves.

use super::little_endian;

pub const MAX_RANK: usize = 5;
/// Of the map itself, wherever TMA reads it from.
pub const ALIGNMENT: usize = 64;

#[derive(Clone, Debug)]
pub struct TensorMap {
    pub address: u64,
    /// As `tensormap.replace` numbers them: u8, u16, u32, s32, u64, s64, f16, f32, f32 that flushes,
    /// f64, bf16, tf32, and tf32 that flushes.
    pub element: u32,
    /// The innermost first.
    pub dimensions: Vec<Dimension>,
    /// From 0 to 3: none, or across 32, 64 or 128 bytes.
    pub swizzle: u32,
    /// Whether what lies outside the array is loaded as NaN, rather than as zero.
    pub fills_with_nan: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub size: u32,
    /// In bytes. The innermost dimension has none of its own.
    pub stride: u64,
    /// How far a tile reaches, and every how many of those elements it takes.
    pub tile: u32,
    pub step: u32,
}

// The driver's own encoding is not published, so the simulator has one of its own.
const ADDRESS: usize = 0;
const STRIDES: usize = 8;
const SIZES: usize = 48;
const TILES: usize = 68;
const STEPS: usize = 88;
const LAST_DIMENSION: usize = 108;
const ELEMENT: usize = 112;
const INTERLEAVE: usize = 116;
const SWIZZLE: usize = 120;
const FILL: usize = 124;

/// Where each starts, by its name in `tensormap.replace`.
pub const FIELDS: [(&str, usize); 10] = [
    ("global_address", ADDRESS),
    ("global_stride", STRIDES),
    ("global_dim", SIZES),
    ("box_dim", TILES),
    ("element_stride", STEPS),
    ("rank", LAST_DIMENSION),
    ("elemtype", ELEMENT),
    ("interleave_layout", INTERLEAVE),
    ("swizzle_mode", SWIZZLE),
    ("fill_mode", FILL),
];

const ELEMENT_BYTES: [u64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4];
const FIRST_FLOAT: u32 = 6;
const FIRST_TF32: u32 = 11;

/// 16 bytes of a tile.
pub struct Piece {
    /// From the start of the tile in shared memory, before it is swizzled.
    pub offset: u64,
    pub address: u64,
    /// How many bytes the array has from there to the end of that row. Zero outside it.
    pub available: u64,
}

impl TensorMap {
    /// The 128 bytes to pass to a kernel. None unless it is one that the driver accepts.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let mut bytes = self.is_sound().then(|| vec![0; 128])?;
        let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
        put(ADDRESS, &self.address.to_le_bytes());
        for (n, Dimension { size, stride, tile, step }) in self.dimensions.iter().enumerate() {
            for (first, value) in [(SIZES, size), (TILES, tile), (STEPS, step)] {
                put(first + 4 * n, &value.to_le_bytes());
            }
            if n > 0 {
                put(STRIDES + 8 * (n - 1), &stride.to_le_bytes());
            }
        }
        put(LAST_DIMENSION, &[self.dimensions.len() as u8 - 1]);
        put(ELEMENT, &self.element.to_le_bytes());
        put(SWIZZLE, &self.swizzle.to_le_bytes());
        put(FILL, &[self.fills_with_nan.into()]);
        Some(bytes)
    }

    /// Takes one of any type of this size.
    pub fn element_of_size(bytes: usize) -> u32 {
        ELEMENT_BYTES.iter().position(|&size| size == bytes as u64).map_or(u32::MAX, |n| n as u32)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.first_chunk::<128>()?;
        let word = |at: usize| little_endian(&bytes[at..][..4]) as u32;
        let dimension = |n: usize| Dimension {
            size: word(SIZES + 4 * n),
            stride: n.checked_sub(1).map_or(0, |n| little_endian(&bytes[STRIDES + 8 * n..][..8])),
            tile: word(TILES + 4 * n),
            step: word(STEPS + 4 * n),
        };
        let last = Some(word(LAST_DIMENSION) as usize).filter(|&last| last < MAX_RANK)?;
        let map = Self {
            address: little_endian(&bytes[ADDRESS..][..8]),
            element: word(ELEMENT),
            dimensions: (0..=last).map(dimension).collect(),
            swizzle: word(SWIZZLE),
            fills_with_nan: word(FILL) != 0,
        };
        (map.is_sound() && word(INTERLEAVE) == 0).then_some(map)
    }

    fn is_sound(&self) -> bool {
        let is_sound = |it: &Dimension| {
            it.size > 0
                && (1..=256).contains(&it.tile)
                && (1..=8).contains(&it.step)
                && it.stride.is_multiple_of(16)
                && it.stride >> 40 == 0
        };
        (1..=MAX_RANK).contains(&self.dimensions.len())
            && self.dimensions.iter().all(is_sound)
            && (self.element as usize) < ELEMENT_BYTES.len()
            && (self.address | self.row_bytes()).is_multiple_of(16)
            && self.swizzle <= 3
            && (self.swizzle == 0 || self.row_bytes() <= self.swizzle_bytes())
            && (self.element >= FIRST_FLOAT || !self.fills_with_nan)
    }

    pub(crate) fn element_bytes(&self) -> u64 {
        ELEMENT_BYTES[self.element as usize]
    }

    pub(crate) fn is_tf32(&self) -> bool {
        self.element >= FIRST_TF32
    }

    pub(crate) fn swizzle_bytes(&self) -> u64 {
        16 << self.swizzle
    }

    /// Of a tile. The innermost dimension has no step.
    fn row_bytes(&self) -> u64 {
        u64::from(self.dimensions[0].tile) * self.element_bytes()
    }

    /// How many pieces a tile has.
    pub(crate) fn pieces(&self) -> u64 {
        let rows = self.dimensions[1..].iter().map(|it| u64::from(it.tile.div_ceil(it.step)));
        rows.product::<u64>() * self.row_bytes() / 16
    }

    /// Those of the tile whose corner is at these coordinates, row by row.
    pub(crate) fn pieces_at(&self, corner: &[i64]) -> impl Iterator<Item = Piece> {
        let (row_bytes, element_bytes) = (self.row_bytes(), self.element_bytes());
        // A swizzled row takes the swizzle's whole width.
        let pitch = row_bytes.max(self.swizzle_bytes());
        (0..16 * self.pieces() / row_bytes).flat_map(move |row| {
            let (mut rest, mut start) = (row, self.address);
            let mut length = u64::from(self.dimensions[0].size) * element_bytes;
            for (it, &first) in self.dimensions.iter().zip(corner).skip(1) {
                let count = u64::from(it.tile.div_ceil(it.step));
                let index = (rest % count * u64::from(it.step)).wrapping_add_signed(first);
                start = start.wrapping_add(index.wrapping_mul(it.stride));
                length = if index < it.size.into() { length } else { 0 };
                rest /= count;
            }
            (0..row_bytes / 16).map(move |n| {
                let column = (16 * n).wrapping_add_signed(corner[0] * element_bytes as i64);
                let (offset, address) = (row * pitch + 16 * n, start.wrapping_add(column));
                Piece { offset, address, available: length.saturating_sub(column) }
            })
        })
    }
}

/// Spreads the 16-byte pieces of rows that are `width` bytes wide over the banks.
pub fn swizzle(address: u64, width: u64) -> u64 {
    address ^ (address >> 7 & (width / 16 - 1)) << 4
}
