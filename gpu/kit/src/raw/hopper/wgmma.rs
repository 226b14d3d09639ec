//! The tensor cores as a warpgroup, four neighbouring warps, drives them.
//!
//! They read their tiles straight from shared memory, and work on while the warps do something
//! else. The whole warpgroup makes each call that gives them an order.
//!
//! An instruction's result has 64 rows, and any multiple of 8 columns. A row-major C wants it the
//! other way round, since its rows come in boxes of 64 columns. So `multiply_add` makes Cᵀ = Bᵀ × Aᵀ,
//! and `start` is the instruction as it is.

use crate::gpu_only;
use crate::raw::ampere::{convert, SharedAddress, Swizzled};
use crate::raw::layout::{ROW_VALUES, WARPGROUP_N};
use crate::raw::{sync_warp, Bf16, Half, View, EVERY_LANE};

/// How far along K one instruction goes.
pub const K: usize = 16;
const MAX_ROWS: usize = 256;

/// Where a fragment of a swizzled tile is, and how the tile is laid out.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u64);

impl Descriptor {
    /// Columns `kk..kk + K` of a tile of A.
    #[inline(always)]
    pub fn of_a<const ROWS: usize>(tile: Swizzled<ROWS, ROW_VALUES>, kk: usize) -> Self {
        Self::new(tile.0, kk * 2)
    }

    /// Rows `kk..kk + K` of a tile of B.
    #[inline(always)]
    pub fn of_b<const ROWS: usize>(tile: Swizzled<ROWS, WARPGROUP_N>, kk: usize) -> Self {
        Self::new(tile.0, kk * WARPGROUP_N * 2)
    }

    /// From the element at `[row, col]` on, in a tile of any width. Both are multiples of 8.
    #[inline(always)]
    pub fn at<const ROWS: usize>(tile: Swizzled<ROWS, ROW_VALUES>, [row, col]: [usize; 2]) -> Self {
        let to_next_box = (Swizzled::<ROWS, ROW_VALUES>::BYTES as u32 / 16) << 16;
        let chunks = (col / ROW_VALUES * ROWS + row) * 8 + col % ROW_VALUES / 8;
        let Self(first) = Self::new(tile.0, 0);
        Self(first >> 32 << 32 | u64::from(first as u32 + to_next_box + chunks as u32))
    }

    /// Addresses and distances are in units of 16 bytes.
    #[inline(always)]
    fn new(tile: SharedAddress, offset: usize) -> Self {
        const TO_NEXT_8_ROWS: u64 = (8 * 128 / 16) << 32;
        const SWIZZLE_128_BYTES: u64 = 1 << 62;
        let start = (tile.0 & 0x3ffff) / 16 + offset as u32 / 16;
        Self(u64::from(start) | TO_NEXT_8_ROWS | SWIZZLE_128_BYTES)
    }
}

/// Which way a factor lies in its tile.
pub trait Major {
    /// Whether K counts the tile's rows, and not its columns.
    const K_RUNS_DOWN: bool;
}

/// Neighbours along K are neighbours in memory.
pub enum KMajor {}
/// Neighbours along M or N are.
pub enum MnMajor {}

impl Major for KMajor {
    const K_RUNS_DOWN: bool = false;
}

impl Major for MnMajor {
    const K_RUNS_DOWN: bool = true;
}

/// One thread's share of `ROWS` × 64 elements of C. Of every 8 rows it has four values: from its
/// [`Self::first`] element, that one, the one below, and the two that lie 8 columns further on.
///
/// The array has room for the tallest tile. Only the values that are used take registers.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Accumulator<const ROWS: usize>(pub [f32; MAX_ROWS / 2]);

/// A finished [`Accumulator`] in 16 bits, which takes half the registers.
#[derive(Clone, Copy)]
pub struct Rounded<const ROWS: usize>([u32; MAX_ROWS / 4]);

impl<const ROWS: usize> Accumulator<ROWS> {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; MAX_ROWS / 2]);
    /// How many of the array's values are used.
    pub const VALUES: usize = ROWS / 2;

    /// The row and column of the first element that the warpgroup's thread `t` holds.
    #[inline(always)]
    pub fn first(t: usize) -> [usize; 2] {
        [t % 4 * 2, t / 32 * 16 + t % 32 / 4]
    }

    /// How far value `k` lies below and to the right of the first.
    #[inline(always)]
    pub fn offset(k: usize) -> [usize; 2] {
        [k / 4 * 8 + k % 2, k / 2 % 2 * 8]
    }

    /// The same registers, for an instruction that uses fewer of them.
    #[inline(always)]
    pub fn narrowed<const FEWER: usize>(&mut self) -> &mut Accumulator<FEWER> {
        // SAFETY: the accumulators of every height are the same array.
        unsafe { &mut *(self as *mut Self).cast() }
    }

    /// The values of the n-th 16 rows.
    #[inline(always)]
    pub(crate) fn fragment(&mut self, n: usize) -> &mut [f32; 8] {
        &mut bytemuck::cast_mut::<_, [[f32; 8]; MAX_ROWS / 16]>(&mut self.0)[n]
    }

    /// Adds `other` × `weight`.
    #[inline(always)]
    pub fn add(&mut self, other: &Self, weight: f32) {
        for k in 0..Self::VALUES {
            self.0[k] += other.0[k] * weight;
        }
    }

    /// Each value to the nearest `T`.
    #[inline(always)]
    pub fn round<T: Half>(&self) -> Rounded<ROWS> {
        let mut rounded = Rounded::ZERO;
        for pair in 0..Self::VALUES / 2 {
            rounded.0[pair] = convert::pack::<T>([self.0[2 * pair], self.0[2 * pair + 1]]);
        }
        rounded
    }

    /// Writes the share of the warpgroup's thread `t` at the corner of `c`.
    ///
    /// # Safety
    /// As for [`View::set`], and the whole warp calls this together.
    #[inline(always)]
    pub unsafe fn store(&self, c: View<f32>, t: usize) {
        let [row, col] = Self::first(t);
        let c = c.from(row, col);
        let rows = [if c.has(0, 0) { c.rows } else { 0 }, if c.has(0, 8) { c.rows } else { 0 }];
        crate::unrolled!(eight in 0..ROWS / 8 => {
            for below in 0..2 {
                let (row, k) = (eight * 8 + below, eight * 4 + below);
                store_row(c.at(row, 0), [self.0[k], self.0[k + 2]], row, rows);
            }
        });
        // Without this, ptxas takes the lanes to have parted, and works out each later descriptor
        // for every one of them.
        sync_warp(EVERY_LANE);
    }
}

/// Stores two values 8 columns apart, each if its column has more than `row` rows. The compiler
/// would spend a branch on each.
#[gpu_only]
#[inline(always)]
unsafe fn store_row(to: *mut f32, values: [f32; 2], row: usize, rows: [i32; 2]) {
    core::arch::asm!(
        "{{ .reg .pred p; setp.lt.s32 p, {0}, {1}; @p st.global.f32 [{3}], {4};",
        "setp.lt.s32 p, {0}, {2}; @p st.global.f32 [{3}+32], {5}; }}",
        in(reg32) row as i32, in(reg32) rows[0], in(reg32) rows[1],
        in(reg64) to, in(reg32) values[0], in(reg32) values[1],
    );
}

impl<const ROWS: usize> Rounded<ROWS> {
    /// Nothing yet.
    pub const ZERO: Self = Self([0; MAX_ROWS / 4]);

    /// Fills `tile` with the rows from `top` on, the right way round. `t` is as for [`Accumulator::first`].
    ///
    /// # Safety
    /// Nobody else touches the tile.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn store<const HEIGHT: usize>(
        &self,
        top: usize,
        tile: Swizzled<HEIGHT, WARPGROUP_N>,
        t: usize,
    ) {
        let own = tile.chunk(t % 32 / 16 * 8 + t % 8, t / 32 * 16 + t % 16 / 8 * 8);
        for sixteen in 0..HEIGHT / 16 {
            let p = top / 4 + sixteen * 4;
            core::arch::asm!(
                "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [{}], {{{}, {}, {}, {}}};",
                in(reg32) own.plus(sixteen * Swizzled::<16, WARPGROUP_N>::BYTES).0,
                in(reg32) self.0[p], in(reg32) self.0[p + 1], in(reg32) self.0[p + 2], in(reg32) self.0[p + 3],
            );
        }
    }
}

/// The instructions, for each height that has them.
pub trait Multiply {
    /// The accumulator with 8 rows fewer, if that leaves any.
    type Lower: Multiply;

    /// This accumulator without its last 8 rows, for a product that leaves those alone.
    fn lower(&mut self) -> &mut Self::Lower;

    /// As [`begin`], and the compiler works this accumulator out before it.
    ///
    /// # Safety
    /// As for [`begin`].
    unsafe fn begin(&mut self);

    /// Starts to add `left` × `right` to the accumulator or, unless `keep`, to put it in its place.
    ///
    /// # Safety
    /// [`begin`] has been called. The accumulator and both fragments are left alone until [`Self::wait`].
    unsafe fn start<T: Half, Left: Major, Right: Major>(
        &mut self,
        left: Descriptor,
        right: Descriptor,
        keep: bool,
    );

    /// The same with the left factor in registers, of which each warp holds 16 rows as `mma` does.
    ///
    /// # Safety
    /// As for [`Self::start`].
    unsafe fn start_held<T: Half, Right: Major>(
        &mut self,
        left: [u32; 4],
        right: Descriptor,
        keep: bool,
    );

    /// Starts to add the transpose of `a` × `b`, for tiles of row-major matrices.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    unsafe fn multiply_add<T: Half>(&mut self, a: Descriptor, b: Descriptor, keep: bool) {
        self.start::<T, MnMajor, KMajor>(b, a, keep);
    }

    /// The same for bf16, with B's fragment in registers. Each warp holds its 16 columns as `mma`
    /// holds a fragment of A.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    unsafe fn multiply_add_held(&mut self, a: Descriptor, b: [u32; 4], keep: bool) {
        self.start_held::<Bf16, KMajor>(b, a, keep);
    }

    /// As [`wait`], for a group that wrote this accumulator.
    ///
    /// # Safety
    /// As for [`wait`].
    unsafe fn wait<const PENDING: usize>(&mut self);
}

/// `asm!` wants each register named, so this spells the lists out. Each height adds four to the last.
macro_rules! heights {
    ($lower:tt [$($all:tt)*]) => {};
    ($lower:tt [$($all:tt)*] $rows:tt [$($more:tt)*] $($taller:tt)*) => {
        heights!(@one $rows $lower $($all)* $($more)*);
        heights!($rows [$($all)* $($more)*] $($taller)*);
    };
    (@one $rows:tt $lower:tt $($k:tt)*) => {
        impl Multiply for Accumulator<$rows> {
            type Lower = Accumulator<$lower>;

            #[inline(always)]
            fn lower(&mut self) -> &mut Self::Lower {
                self.narrowed()
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn begin(&mut self) {
                core::arch::asm!(
                    concat!("wgmma.fence.sync.aligned; // {0}", $("{", $k, "}"),*),
                    inout(reg32) self.0[0], $(inout(reg32) self.0[$k],)*
                );
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn start<T: Half, Left: Major, Right: Major>(&mut self, left: Descriptor, right: Descriptor, keep: bool) {
                // After `keep`: neither input is negated, and whether each is transposed.
                product!(self, $rows, T, [$($k)*], keep, "{left}, {right}, keep, 1, 1, {turn_left}, {turn_right}",
                    left = in(reg64) left.0, right = in(reg64) right.0,
                    turn_left = const Left::K_RUNS_DOWN as u32, turn_right = const Right::K_RUNS_DOWN as u32);
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn start_held<T: Half, Right: Major>(&mut self, left: [u32; 4], right: Descriptor, keep: bool) {
                product!(self, $rows, T, [$($k)*], keep, "{{{w}, {x}, {y}, {z}}}, {right}, keep, 1, 1, {turn_right}",
                    right = in(reg64) right.0, w = in(reg32) left[0], x = in(reg32) left[1], y = in(reg32) left[2],
                    z = in(reg32) left[3], turn_right = const Right::K_RUNS_DOWN as u32);
            }

            #[gpu_only]
            #[inline(always)]
            unsafe fn wait<const PENDING: usize>(&mut self) {
                // Naming the registers in a comment keeps the compiler from reading them any earlier.
                core::arch::asm!(
                    concat!("wgmma.wait_group.sync.aligned {pending}; // {0}", $("{", $k, "}"),*),
                    inout(reg32) self.0[0], $(inout(reg32) self.0[$k],)*
                    pending = const PENDING,
                );
            }
        }
    };
}

#[cfg(target_os = "cuda")]
macro_rules! product {
    ($sums:ident, $rows:tt, $type:ident, $($rest:tt)*) => {
        if $type::IS_BF16 {
            product!($sums, $rows, "bf16", $($rest)*)
        } else {
            product!($sums, $rows, "f16", $($rest)*)
        }
    };
    ($sums:ident, $rows:tt, $type:literal, [$($k:tt)*], $keep:ident, $inputs:literal, $($operands:tt)*) => {
        core::arch::asm!(
            concat!(
                "{{ .reg .pred keep; setp.ne.b32 keep, {keep}, 0;\n",
                "wgmma.mma_async.sync.aligned.m64n", $rows, "k16.f32.", $type, ".", $type,
                " {{{0}", $(",{", $k, "}",)* "}}, ", $inputs, "; }}"
            ),
            inout(reg32) $sums.0[0], $(inout(reg32) $sums.0[$k],)*
            keep = in(reg32) u32::from($keep), $($operands)*
        )
    };
}

heights! {
    8 []
    8 [1 2 3]  16 [4 5 6 7]  24 [8 9 10 11]  32 [12 13 14 15]
    40 [16 17 18 19]  48 [20 21 22 23]  56 [24 25 26 27]  64 [28 29 30 31]
    72 [32 33 34 35]  80 [36 37 38 39]  88 [40 41 42 43]  96 [44 45 46 47]
    104 [48 49 50 51]  112 [52 53 54 55]  120 [56 57 58 59]  128 [60 61 62 63]
    136 [64 65 66 67]  144 [68 69 70 71]  152 [72 73 74 75]  160 [76 77 78 79]
    168 [80 81 82 83]  176 [84 85 86 87]  184 [88 89 90 91]  192 [92 93 94 95]
    200 [96 97 98 99]  208 [100 101 102 103]  216 [104 105 106 107]  224 [108 109 110 111]
    232 [112 113 114 115]  240 [116 117 118 119]  248 [120 121 122 123]  256 [124 125 126 127]
}

/// Hands the accumulators' registers over to the tensor cores. Comes before each run of products.
///
/// # Safety
/// The whole warpgroup calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn begin() {
    core::arch::asm!("wgmma.fence.sync.aligned;");
}

/// Makes one group of the products started since the last group.
///
/// # Safety
/// The whole warpgroup calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn commit() {
    core::arch::asm!("wgmma.commit_group.sync.aligned;");
}

/// Waits for all groups but the latest `PENDING`.
///
/// # Safety
/// The whole warpgroup calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn wait<const PENDING: usize>() {
    core::arch::asm!("wgmma.wait_group.sync.aligned {};", const PENDING);
}

/// A copy that the compiler makes exactly here. Registers that a product is still reading may not
/// be written, so a fragment for the next one is made in others and moved over after the wait.
#[gpu_only]
#[inline(always)]
pub fn moved(piece: [u32; 4]) -> [u32; 4] {
    let mut copy = [0; 4];
    // SAFETY: copies registers.
    unsafe {
        core::arch::asm!(
            "mov.b32 {0}, {4}; mov.b32 {1}, {5}; mov.b32 {2}, {6}; mov.b32 {3}, {7};",
            out(reg32) copy[0], out(reg32) copy[1], out(reg32) copy[2], out(reg32) copy[3],
            in(reg32) piece[0], in(reg32) piece[1], in(reg32) piece[2], in(reg32) piece[3],
        );
    }
    copy
}
