//! The types in which matrices are stored.

use crate::gpu_only;

/// Four values that are loaded and stored by one 16-byte instruction, like CUDA C's `float4`.
/// Of a type of 4 bytes it is `Pod`, and so can be the element of any buffer or shared array.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Vec4<T>(pub [T; 4]);

/// The upper half of an f32: the same range, and 8 significant bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16(u16);

/// 11 significant bits, and magnitudes from 2⁻¹⁴ to 65,504. Smaller ones have fewer bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct F16(u16);

macro_rules! halves {
    ($($type:ty),*) => {$(
        impl Half for $type {}
        // SAFETY: it is a `u16`.
        unsafe impl bytemuck::Zeroable for $type {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $type {}
    )*};
}

/// A type that the tensor cores multiply.
pub trait Half: Stored {}
halves!(Bf16, F16);

/// A type of 16 or 32 bits that is stored as itself and summed as f32.
pub trait Stored: Copy {
    /// Instructions name their type, so each of those for [`Half`] is written twice.
    const IS_BF16: bool = false;

    /// Takes the low bits of a register.
    fn from_bits(bits: u32) -> Self;
    /// In the low bits of a register.
    fn bits(self) -> u32;
    /// Exactly.
    fn to_f32(self) -> f32;
    /// Rounds to nearest, ties to even.
    fn from_f32(value: f32) -> Self;
}

impl Stored for f32 {
    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        f32::from_bits(bits)
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        self.to_bits()
    }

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
    const IS_BF16: bool = true;

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        Self(bits as u16)
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        self.0.into()
    }

    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    /// By hand, because GPUs before sm_80 have no instruction for it.
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
        Self(if value.is_nan() { 0x7fff } else { rounded as u16 })
    }
}

impl Stored for F16 {
    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        Self(bits as u16)
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        self.0.into()
    }

    #[gpu_only]
    #[inline(always)]
    fn to_f32(self) -> f32 {
        let value;
        // SAFETY: arithmetic on registers.
        unsafe {
            core::arch::asm!(
                "cvt.f32.f16 {}, {};",
                out(reg32) value, in(reg16) self.0, options(pure, nomem),
            );
        }
        value
    }

    #[gpu_only]
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        let bits;
        // SAFETY: arithmetic on registers.
        unsafe {
            core::arch::asm!(
                "cvt.rn.f16.f32 {}, {};",
                out(reg16) bits, in(reg32) value, options(pure, nomem),
            );
        }
        Self(bits)
    }
}
