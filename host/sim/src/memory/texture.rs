//! A texture or surface object: an image in global memory, and how a coordinate leads to its texels.
//!
//! A kernel is given the address of this description. A GPU lays arrays out in tiles, and keeps its
//! descriptions in a table; neither can be seen from a kernel.

/// What is at a coordinate outside the image. In the order of `CUaddress_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Addressing {
    Wrap,
    #[default]
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Number {
    #[default]
    Unsigned,
    Signed,
    Float,
}

/// A texel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Format {
    pub number: Number,
    /// Of each channel: 1, 2 or 4.
    pub bytes: u32,
    /// 1, 2 or 4.
    pub channels: u32,
}

impl Format {
    pub fn texel_bytes(self) -> u64 {
        (self.bytes * self.channels).into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Texture {
    pub address: u64,
    /// In texels, and at least 1. Layers and a cube's faces lie along the third.
    pub size: [u32; 3],
    /// The bytes from one row to the next.
    pub pitch: u64,
    pub format: Format,
    pub addressing: [Addressing; 3],
    /// Whether a sample blends the texels around it, or takes the nearest.
    pub is_filtered: bool,
    /// Whether the image spans 0 to 1, and not 0 to its size.
    pub has_normalised_coordinates: bool,
    /// Whether integers are read as floats from 0 or -1 to 1.
    pub has_normalised_values: bool,
    /// The bits of each channel's f32.
    pub border: [u32; 4],
}

const MAGIC: u32 = u32::from_le_bytes(*b"tex0");
const WORDS: usize = 21;

impl Texture {
    pub const BYTES: usize = 4 * WORDS;

    pub fn encode(&self) -> Vec<u8> {
        let ([x, y, z], [r, g, b, a]) = (self.size, self.border);
        let ([u, v, w], Format { number, bytes, channels }) = (self.addressing, self.format);
        let words: [u32; WORDS] = [
            MAGIC,
            self.address as u32,
            (self.address >> 32) as u32,
            x,
            y,
            z,
            self.pitch as u32,
            number as u32,
            bytes,
            channels,
            u as u32,
            v as u32,
            w as u32,
            self.is_filtered.into(),
            self.has_normalised_coordinates.into(),
            self.has_normalised_values.into(),
            r,
            g,
            b,
            a,
            (self.pitch >> 32) as u32,
        ];
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// None unless `encode` could have made these bytes.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        use Addressing::{Border, Clamp, Mirror, Wrap};
        let words: &[[u8; 4]; WORDS] = bytes.as_chunks().0.first_chunk()?;
        let [
            MAGIC,
            low,
            high,
            x @ (1..),
            y @ (1..),
            z @ (1..),
            pitch,
            number @ ..3,
            bytes @ (1 | 2 | 4),
            channels @ (1 | 2 | 4),
            u @ ..4,
            v @ ..4,
            w @ ..4,
            filtered,
            coordinates,
            values,
            r,
            g,
            b,
            a,
            pitch_high,
        ] = words.map(u32::from_le_bytes)
        else {
            return None;
        };
        let number = [Number::Unsigned, Number::Signed, Number::Float][number as usize];
        Some(Self {
            address: u64::from(high) << 32 | u64::from(low),
            size: [x, y, z],
            pitch: u64::from(pitch_high) << 32 | u64::from(pitch),
            format: Format { number, bytes, channels },
            addressing: [u, v, w].map(|mode| [Wrap, Clamp, Mirror, Border][mode as usize]),
            is_filtered: filtered != 0,
            has_normalised_coordinates: coordinates != 0,
            has_normalised_values: values != 0,
            border: [r, g, b, a],
        })
    }

    /// Of a byte in a row.
    pub fn address_of(&self, [byte, y, z]: [u64; 3]) -> u64 {
        let row = z.wrapping_mul(self.size[1].into()).wrapping_add(y);
        self.address.wrapping_add(row.wrapping_mul(self.pitch)).wrapping_add(byte)
    }
}
