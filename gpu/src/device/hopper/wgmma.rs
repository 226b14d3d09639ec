//! The tensor cores as a warpgroup, four neighbouring warps, drives them.
//!
//! They read both tiles straight from shared memory, and work on while the warps do something else.
//! Every function here must be called by the whole warpgroup together.

use crate::device::ampere::shared::SharedAddress;
use cuda_std::gpu_only;

/// The values of r that one instruction sums over.
pub const DEPTH: usize = 16;
/// The rows of C that one instruction makes.
pub const ROWS: usize = 64;

/// Where a piece of a swizzled tile is, and how the tile is laid out.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u64);

impl Descriptor {
    /// Columns `r..r + DEPTH` of a tile of A, whose rows are 128 bytes.
    #[inline(always)]
    pub fn of_a(tile: SharedAddress, r: usize) -> Self {
        Self::new(tile, r * 2)
    }

    /// Rows `r..r + DEPTH` of a tile of B, which is a series of 64 × 64 boxes from left to right.
    #[inline(always)]
    pub fn of_b(tile: SharedAddress, r: usize) -> Self {
        Self::new(tile, r * 128)
    }

    /// Addresses and distances are in units of 16 bytes.
    #[inline(always)]
    fn new(tile: SharedAddress, offset: usize) -> Self {
        const TO_NEXT_BOX: u32 = (64 * 128 / 16) << 16;
        const TO_NEXT_8_ROWS: u64 = (8 * 128 / 16) << 32;
        const SWIZZLE_128_BYTES: u64 = 1 << 62;
        let start = (tile.0 & 0x3ffff) / 16 + offset as u32 / 16;
        Self(u64::from(start + TO_NEXT_BOX) | TO_NEXT_8_ROWS | SWIZZLE_128_BYTES)
    }
}

/// One thread's share of a tile of `ROWS` rows. Warp w of the group has rows 16w to 16w + 15.
/// Of every 8 columns, lane l has 4 values: columns l % 4 × 2 and the next, first of row l / 4 and
/// then of the row 8 below.
#[derive(Clone, Copy)]
pub struct Sums<const VALUES: usize>(pub [f32; VALUES]);

/// `asm!` wants each register named, so this spells the list out.
macro_rules! sums {
    ($values:literal, $instruction:literal, $first:tt $($rest:tt)*) => {
        impl Sums<$values> {
            /// Starts to add `a` × `b` to the sums or, unless `keep`, to put it in their place.
            ///
            /// # Safety
            /// [`begin`] has been called. The sums and both tiles are left alone until [`Self::wait`].
            #[gpu_only]
            #[inline(always)]
            pub unsafe fn multiply_add(&mut self, a: Descriptor, b: Descriptor, keep: bool) {
                core::arch::asm!(
                    "{{ .reg .pred keep; setp.ne.b32 keep, {keep}, 0;",
                    // The last four fields: neither input is negated, and only B runs along its rows.
                    concat!(
                        "wgmma.mma_async.sync.aligned.", $instruction,
                        " {{{0}", $(", {", $rest, "}",)* "}}, {a}, {b}, keep, 1, 1, 0, 1; }}"
                    ),
                    inout(reg32) self.0[$first], $(inout(reg32) self.0[$rest],)*
                    a = in(reg64) a.0, b = in(reg64) b.0, keep = in(reg32) u32::from(keep),
                );
            }

            /// As [`wait`], for a group that wrote these sums. Naming them in a comment keeps the
            /// compiler from reading them any earlier.
            #[gpu_only]
            #[inline(always)]
            pub fn wait<const PENDING: usize>(&mut self) {
                // SAFETY: only waits.
                unsafe {
                    core::arch::asm!(
                        concat!("wgmma.wait_group.sync.aligned {pending}; // {0}", $(" {", $rest, "}"),*),
                        inout(reg32) self.0[$first], $(inout(reg32) self.0[$rest],)*
                        pending = const PENDING,
                    );
                }
            }
        }
    };
}

sums! {
    64, "m64n128k16.f32.f16.f16",
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
    34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
}
sums! {
    128, "m64n256k16.f32.bf16.bf16",
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
    34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
    64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93
    94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117
    118 119 120 121 122 123 124 125 126 127
}

/// Hands the registers of the sums over to the tensor cores. Comes before each run of products.
#[gpu_only]
#[inline(always)]
pub fn begin() {
    // SAFETY: only orders accesses.
    unsafe { core::arch::asm!("wgmma.fence.sync.aligned;") }
}

/// Makes one group of the products started since the last group.
#[gpu_only]
#[inline(always)]
pub fn commit() {
    // SAFETY: touches no memory.
    unsafe { core::arch::asm!("wgmma.commit_group.sync.aligned;") }
}

/// Waits for all groups but the latest `PENDING`.
#[gpu_only]
#[inline(always)]
pub fn wait<const PENDING: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("wgmma.wait_group.sync.aligned {};", const PENDING) }
}

/// Gives all but `KEPT` of each thread's registers back to the block.
#[gpu_only]
#[inline(always)]
pub fn give_up_registers<const KEPT: usize>() {
    // SAFETY: ptxas fits the code that follows into what is left.
    unsafe { core::arch::asm!("setmaxnreg.dec.sync.aligned.u32 {};", const KEPT) }
}

/// Waits until each thread can have `TOTAL` registers, and takes them.
#[gpu_only]
#[inline(always)]
pub fn take_registers<const TOTAL: usize>() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("setmaxnreg.inc.sync.aligned.u32 {};", const TOTAL) }
}
