//! The tensor cores as one warp drives them.
//!
//! A 16 × 16 fragment is four squares of 8 × 8, counted down and then across. A lane holds two values
//! of each square in one register: from row l / 4, columns l % 4 × 2 and the next. In a fragment of B,
//! rows and columns change places.

use super::SharedAddress;
use crate::gpu_only;
use crate::raw::{Half, View};

/// A way to keep part of a matrix in shared memory, on its way to the tensor cores.
pub trait Operand: Copy {
    /// What it takes of shared memory.
    const BYTES: usize;
    /// Whether a fragment is loaded by one instruction.
    const IS_QUICK: bool;

    /// Elements from row to row of a matrix that has `cols` columns and suits this layout.
    fn stride(cols: u32) -> u32;

    /// The tile at `start`, for a matrix with this stride.
    fn new(start: SharedAddress, stride: u32) -> Self;

    /// Starts thread `t`'s share of copying the corner of `matrix` here. What the matrix lacks
    /// becomes zero.
    ///
    /// # Safety
    /// All `THREADS` call this, and nothing touches the tile until the copies have been waited for.
    unsafe fn fetch<T: Half, const THREADS: usize>(self, matrix: View<T>, t: usize);

    /// The fragment with this corner, as a left factor.
    ///
    /// # Safety
    /// The whole warp calls this together, and nobody is writing the fragment.
    unsafe fn load_a(self, corner: [usize; 2], lane: usize) -> [u32; 4];

    /// The fragment with this corner, as a right factor.
    ///
    /// # Safety
    /// As for [`Self::load_a`].
    unsafe fn load_b(self, corner: [usize; 2], lane: usize) -> [u32; 4];
}

macro_rules! load {
    ($(#[$doc:meta])* $name:ident, $form:literal) => {
        $(#[$doc])*
        ///
        /// # Safety
        /// The whole warp calls this together, each lane with the address of 16 aligned bytes.
        #[gpu_only]
        #[inline(always)]
        pub unsafe fn $name(row: SharedAddress) -> [u32; 4] {
            let mut fragment = [0; 4];
            core::arch::asm!(
                concat!("ldmatrix.sync.aligned.m8n8.", $form, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                out(reg32) fragment[0], out(reg32) fragment[1], out(reg32) fragment[2], out(reg32) fragment[3],
                in(reg32) row.0,
            );
            fragment
        }
    };
}

load! {
    /// Lane l gives the address of row l % 16, from column l / 16 × 8.
    load_fragment, "x4"
}
load! {
    /// As [`load_fragment`], for a fragment of B.
    load_fragment_transposed, "x4.trans"
}

/// Adds the product of two fragments to `acc`, which has two values for each square.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn multiply_add<T: Half>(acc: &mut [[f32; 2]; 4], a: [u32; 4], b: [u32; 4]) {
    // One instruction makes 8 columns.
    macro_rules! columns {
        ($type:literal, $upper:literal, $lower:literal) => {
            core::arch::asm!(
                concat!(
                    "mma.sync.aligned.m16n8k16.row.col.f32.", $type, ".", $type, ".f32 ",
                    "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
                ),
                inout(reg32) acc[$upper][0], inout(reg32) acc[$upper][1],
                inout(reg32) acc[$lower][0], inout(reg32) acc[$lower][1],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                in(reg32) b[$upper], in(reg32) b[$lower],
                options(nomem),
            )
        };
    }
    if T::IS_BF16 {
        columns!("bf16", 0, 1);
        columns!("bf16", 2, 3);
    } else {
        columns!("f16", 0, 1);
        columns!("f16", 2, 3);
    }
}
