//! The types in which matrices are stored.

/// Four values that are loaded and stored by one 16-byte instruction.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad<T>(pub [T; 4]);

/// The upper half of an f32: the same range, and 8 significant bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16(u16);

/// A type that is stored as itself and summed as f32.
pub trait Stored: Copy {
    fn to_f32(self) -> f32;
    fn from_f32(value: f32) -> Self;
}

impl Stored for f32 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }
}

impl Stored for Bf16 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    /// Rounds to nearest, ties to even. By hand, because GPUs before sm_80 have no instruction for it.
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
        Self(if value.is_nan() { 0x7fff } else { rounded as u16 })
    }
}
