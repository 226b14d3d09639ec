//! The instructions behind [`Atomic`](crate::Atomic), on raw pointers. All are relaxed.

use bytemuck::Pod;

use crate::gpu_only;

/// A scope, and the memory that a place is in.
#[derive(Clone, Copy)]
pub enum Reach {
    /// In shared memory.
    Block,
    /// In global memory.
    Device,
    /// In global memory.
    System,
}

/// What only integers can do.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Update {
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// A type that the hardware can update atomically.
///
/// # Safety
/// Each method is one atomic access. Its caller gives it an aligned place in the memory of `reach`,
/// which meanwhile is accessed only atomically, and only by threads within `reach`.
#[allow(missing_docs, clippy::missing_safety_doc)]
pub unsafe trait Value: Pod {
    unsafe fn load(place: *mut Self, reach: Reach) -> Self;
    unsafe fn store(place: *mut Self, reach: Reach, value: Self);
    unsafe fn swap(place: *mut Self, reach: Reach, value: Self) -> Self;
    unsafe fn add(place: *mut Self, reach: Reach, value: Self) -> Self;
    unsafe fn compare_and_swap(place: *mut Self, reach: Reach, current: Self, new: Self) -> Self;
    /// Unlike `==`, this holds for NaN too.
    fn has_bits_of(self, other: Self) -> bool;
}

/// # Safety
/// As for [`Value`].
#[allow(missing_docs, clippy::missing_safety_doc)]
pub unsafe trait Integer: Value {
    unsafe fn update(place: *mut Self, reach: Reach, update: Update, value: Self) -> Self;
}

/// `asm!` with the scope, the memory and the address put in between the three parts of the instruction.
#[allow(unused_macros)]
macro_rules! scoped {
    (@ $scope:literal, $memory:literal, $name:literal, [$($middle:literal),*], $end:literal, $($operands:tt)*) => {
        core::arch::asm!(
            concat!("{{ .reg .b64 at; cvta.to", $memory, ".u64 at, {place};"),
            concat!($name, $scope, $memory, $($middle),*, " [at]", $end, " }}"),
            $($operands)*
        )
    };
    ($reach:expr, $name:literal, [$($middle:literal),*], $end:literal, $($operands:tt)*) => {
        match $reach {
            Reach::Block => scoped!(@ ".cta", ".shared", $name, [$($middle),*], $end, $($operands)*),
            Reach::Device => scoped!(@ ".gpu", ".global", $name, [$($middle),*], $end, $($operands)*),
            Reach::System => scoped!(@ ".sys", ".global", $name, [$($middle),*], $end, $($operands)*),
        }
    };
}

/// An `atom` that takes one value and gives one.
#[allow(unused_macros)]
macro_rules! atom {
    ($reach:expr, $operation:literal, $ty:literal, $class:ident, $place:expr, $value:expr) => {{
        let old;
        scoped!(
            $reach, "atom.relaxed", [$operation, $ty, " {},"], ", {};",
            out($class) old, in($class) $value, place = in(reg64) $place
        );
        old
    }};
}

macro_rules! values {
    ($($type:ty: $class:ident, $word:ty, $bits:literal, $sum:literal $(, $order:literal)?;)*) => {$(
        // SAFETY: each method is the instruction of its name.
        unsafe impl Value for $type {
            #[gpu_only]
            #[inline(always)]
            unsafe fn load(place: *mut Self, reach: Reach) -> Self {
                let value;
                scoped!(reach, "ld.relaxed", [$bits, " {},"], ";", out($class) value, place = in(reg64) place);
                value
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn store(place: *mut Self, reach: Reach, value: Self) {
                scoped!(reach, "st.relaxed", [$bits], ", {};", in($class) value, place = in(reg64) place);
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn swap(place: *mut Self, reach: Reach, value: Self) -> Self {
                atom!(reach, ".exch", $bits, $class, place, value)
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn add(place: *mut Self, reach: Reach, value: Self) -> Self {
                atom!(reach, ".add", $sum, $class, place, value)
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn compare_and_swap(place: *mut Self, reach: Reach, current: Self, new: Self) -> Self {
                let old;
                scoped!(
                    reach, "atom.relaxed", [".cas", $bits, " {},"], ", {}, {};",
                    out($class) old, in($class) current, in($class) new, place = in(reg64) place
                );
                old
            }

            #[inline(always)]
            fn has_bits_of(self, other: Self) -> bool {
                bytemuck::cast::<_, $word>(self) == bytemuck::cast(other)
            }
        }

        $(
            // SAFETY: as above.
            unsafe impl Integer for $type {
                #[gpu_only]
                #[inline(always)]
                unsafe fn update(place: *mut Self, reach: Reach, update: Update, value: Self) -> Self {
                    match update {
                        Update::Min => atom!(reach, ".min", $order, $class, place, value),
                        Update::Max => atom!(reach, ".max", $order, $class, place, value),
                        Update::And => atom!(reach, ".and", $bits, $class, place, value),
                        Update::Or => atom!(reach, ".or", $bits, $class, place, value),
                        Update::Xor => atom!(reach, ".xor", $bits, $class, place, value),
                    }
                }
            }
        )?
    )*};
}

values! {
    u32: reg32, u32, ".b32", ".u32", ".u32";
    i32: reg32, u32, ".b32", ".s32", ".s32";
    u64: reg64, u64, ".b64", ".u64", ".u64";
    i64: reg64, u64, ".b64", ".u64", ".s64";
    f32: reg32, u32, ".b32", ".f32";
    f64: reg64, u64, ".b64", ".f64";
}

/// `fence.acq_rel`
#[gpu_only]
#[inline(always)]
pub fn fence(reach: Reach) {
    // SAFETY: only orders accesses.
    unsafe {
        match reach {
            Reach::Block => core::arch::asm!("fence.acq_rel.cta;"),
            Reach::Device => core::arch::asm!("fence.acq_rel.gpu;"),
            Reach::System => core::arch::asm!("fence.acq_rel.sys;"),
        }
    }
}
