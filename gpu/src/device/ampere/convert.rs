//! Conversions to and from 16-bit floats, each one instruction. They round to nearest.

use cuda_std::gpu_only;

/// Two bf16 values as they lie in memory.
#[gpu_only]
#[inline(always)]
pub fn bf16_pair(first: f32, second: f32) -> u32 {
    let pair;
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "cvt.rn.bf16x2.f32 {}, {}, {};",
            out(reg32) pair, in(reg32) second, in(reg32) first, options(pure, nomem),
        );
    }
    pair
}

/// The bits of the nearest f16.
#[gpu_only]
#[inline(always)]
pub fn to_f16(value: f32) -> u16 {
    let bits;
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "cvt.rn.f16.f32 {}, {};",
            out(reg16) bits, in(reg32) value, options(pure, nomem),
        );
    }
    bits
}

#[gpu_only]
#[inline(always)]
pub fn from_f16(bits: u16) -> f32 {
    let value;
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "cvt.f32.f16 {}, {};",
            out(reg32) value, in(reg16) bits, options(pure, nomem),
        );
    }
    value
}
