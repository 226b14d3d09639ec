//! The types in which matrices are stored.

use bytemuck::Pod;

use super::ampere::convert;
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
        impl sealed::Sealed for $type {}
        impl Number for $type {
            type Pair = u32;

            #[inline(always)]
            fn pack(values: [f32; 2]) -> u32 {
                convert::pack::<Self>(values)
            }

            #[inline(always)]
            fn unpack(pair: u32) -> [f32; 2] {
                convert::unpack::<Self>(pair)
            }
        }
        // SAFETY: it is a `u16`.
        unsafe impl bytemuck::Zeroable for $type {}
        // SAFETY: as above.
        unsafe impl Pod for $type {}
    )*};
}

/// A type that the tensor cores multiply: [`Bf16`] or [`F16`].
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "the tensor cores cannot multiply `{Self}`",
        label = "use `Bf16` or `F16`, as `tile.convert::<Bf16>()` gives"
    )
)]
pub trait Half: Number<Pair = u32> {}
halves!(Bf16, F16);

/// What a register tile can hold: a [`Half`], or `f32`.
pub trait Number: Stored + Pod + sealed::Sealed {
    /// Two neighbours, as they lie in registers.
    type Pair: Pod;

    /// Rounds both to nearest. It needs sm_80.
    fn pack(values: [f32; 2]) -> Self::Pair;
    /// Exactly.
    fn unpack(pair: Self::Pair) -> [f32; 2];
}

impl sealed::Sealed for f32 {}
impl Number for f32 {
    type Pair = [f32; 2];

    #[inline(always)]
    fn pack(values: [f32; 2]) -> [f32; 2] {
        values
    }

    #[inline(always)]
    fn unpack(pair: [f32; 2]) -> [f32; 2] {
        pair
    }
}

/// Safe code counts on the sizes of these types, so there can be no others.
mod sealed {
    pub trait Sealed {}
}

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
