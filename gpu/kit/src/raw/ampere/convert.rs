//! Two 16-bit floats in one register, as they lie in memory and as the tensor cores take them.

use crate::gpu_only;
use crate::raw::{Bf16, Half, Stored};

/// Rounds both to nearest, in one instruction.
#[gpu_only]
#[inline(always)]
pub fn pack<T: Half>([first, second]: [f32; 2]) -> u32 {
    let pair;
    macro_rules! convert {
        ($type:literal) => {
            core::arch::asm!(
                concat!("cvt.rn.", $type, "x2.f32 {}, {}, {};"),
                out(reg32) pair, in(reg32) second, in(reg32) first, options(pure, nomem),
            )
        };
    }
    // SAFETY: arithmetic on registers.
    unsafe {
        if T::IS_BF16 {
            convert!("bf16");
        } else {
            convert!("f16");
        }
    }
    pair
}

/// As [`Stored::from_f32`], in one instruction for bf16 too.
#[inline(always)]
pub fn round<T: Stored>(value: f32) -> T {
    if T::IS_BF16 {
        T::from_bits(pack::<Bf16>([value, 0.0]))
    } else {
        T::from_f32(value)
    }
}

/// Both values, exactly.
#[inline(always)]
pub fn unpack<T: Half>(pair: u32) -> [f32; 2] {
    if T::IS_BF16 {
        [f32::from_bits(pair << 16), f32::from_bits(pair & 0xffff_0000)]
    } else {
        [T::from_bits(pair).to_f32(), T::from_bits(pair >> 16).to_f32()]
    }
}
