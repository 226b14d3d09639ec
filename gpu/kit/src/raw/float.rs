//! The functions on floats that are one instruction each.

use crate::gpu_only;

macro_rules! instructions {
    ($module:ident, $type:ty, $class:ident, $fma:literal: $($name:ident $instruction:literal)*) => {
        pub mod $module {
            use super::gpu_only;

            $(
                #[doc = concat!("`", $instruction, "`")]
                #[gpu_only]
                #[inline(always)]
                pub fn $name(x: $type) -> $type {
                    let y;
                    // SAFETY: arithmetic on registers.
                    unsafe { core::arch::asm!(concat!($instruction, " {}, {};"), out($class) y, in($class) x, options(pure, nomem)) };
                    y
                }
            )*

            #[gpu_only]
            #[inline(always)]
            pub fn mul_add(a: $type, b: $type, c: $type) -> $type {
                let d;
                // SAFETY: arithmetic on registers.
                unsafe {
                    core::arch::asm!(
                        concat!($fma, " {}, {}, {}, {};"),
                        out($class) d, in($class) a, in($class) b, in($class) c, options(pure, nomem),
                    );
                }
                d
            }
        }
    };
}

instructions! {
    single, f32, reg32, "fma.rn.f32":
    abs "abs.f32" sqrt "sqrt.rn.f32"
    floor "cvt.rmi.f32.f32" ceil "cvt.rpi.f32.f32" trunc "cvt.rzi.f32.f32" round_ties_even "cvt.rni.f32.f32"
    fast_exp2 "ex2.approx.ftz.f32" fast_log2 "lg2.approx.f32" fast_sin "sin.approx.f32" fast_cos "cos.approx.f32"
    fast_tanh "tanh.approx.f32" fast_rsqrt "rsqrt.approx.f32" fast_recip "rcp.approx.f32"
}

instructions! {
    double, f64, reg64, "fma.rn.f64":
    abs "abs.f64" sqrt "sqrt.rn.f64"
    floor "cvt.rmi.f64.f64" ceil "cvt.rpi.f64.f64" trunc "cvt.rzi.f64.f64" round_ties_even "cvt.rni.f64.f64"
}

/// Instructions on the bits of 16-bit floats. Each states its rounding, so ptxas fuses none.
macro_rules! on_halves {
    ($($module:ident, $bits:ty, $class:ident, $type:literal;)*) => {$(
        pub mod $module {
            use super::gpu_only;

            on_halves!(@one $bits, $class, $type, add "add" (a, b) " {}, {}, {};");
            on_halves!(@one $bits, $class, $type, sub "sub" (a, b) " {}, {}, {};");
            on_halves!(@one $bits, $class, $type, mul "mul" (a, b) " {}, {}, {};");
            on_halves!(@one $bits, $class, $type, mul_add "fma" (a, b, c) " {}, {}, {}, {};");
        }
    )*};
    (@one $bits:ty, $class:ident, $type:literal, $name:ident $opcode:literal ($($input:ident),*) $operands:literal) => {
        #[gpu_only]
        #[inline(always)]
        pub fn $name($($input: $bits),*) -> $bits {
            let result;
            // SAFETY: arithmetic on registers.
            unsafe {
                core::arch::asm!(
                    concat!($opcode, ".rn.", $type, $operands),
                    out($class) result, $(in($class) $input,)* options(pure, nomem),
                );
            }
            result
        }
    };
}

on_halves! {
    half, u16, reg16, "f16";
    half_pair, u32, reg32, "f16x2";
}

/// `a * b + c`, rounded to odd: an inexact result becomes the neighbour whose last bit is set. So it
/// is never taken for a tie when it is rounded again, to fewer bits.
#[gpu_only]
#[inline(always)]
pub fn mul_add_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let (below, above): (f32, f32);
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!(
            "fma.rm.f32 {0}, {2}, {3}, {4}; fma.rp.f32 {1}, {2}, {3}, {4};",
            out(reg32) below, out(reg32) above, in(reg32) a, in(reg32) b, in(reg32) c,
            options(pure, nomem),
        );
    }
    if below.to_bits() % 2 == 1 {
        below
    } else {
        above
    }
}
