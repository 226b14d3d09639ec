//! The tensor cores as one warp drives them. Each lane holds a few values of each matrix.

use super::shared::SharedAddress;
use cuda_std::gpu_only;

/// Loads a 16 × 16 piece of A. Lane l gives the address of row l % 16, from column l / 16 × 8.
///
/// # Safety
/// The whole warp calls this together, each lane with the address of 16 aligned bytes.
#[gpu_only]
#[inline(always)]
pub unsafe fn load_a(row: SharedAddress) -> [u32; 4] {
    let mut piece = [0; 4];
    core::arch::asm!(
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{{}, {}, {}, {}}}, [{}];",
        out(reg32) piece[0], out(reg32) piece[1], out(reg32) piece[2], out(reg32) piece[3],
        in(reg32) row.0,
    );
    piece
}

/// Loads two 16 × 8 pieces of B that lie side by side, addressed as for [`load_a`].
///
/// # Safety
/// As for [`load_a`].
#[gpu_only]
#[inline(always)]
pub unsafe fn load_b(row: SharedAddress) -> [[u32; 2]; 2] {
    let (mut left, mut right) = ([0; 2], [0; 2]);
    core::arch::asm!(
        "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {{{}, {}, {}, {}}}, [{}];",
        out(reg32) left[0], out(reg32) left[1], out(reg32) right[0], out(reg32) right[1],
        in(reg32) row.0,
    );
    [left, right]
}

/// Adds a 16 × 16 by 16 × 8 product of bf16 to `sums`. Lane l holds columns l % 4 × 2 and the
/// next, first of row l / 4 and then of the row 8 below.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn multiply_add(sums: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
    core::arch::asm!(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 \
         {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
        inout(reg32) sums[0], inout(reg32) sums[1], inout(reg32) sums[2], inout(reg32) sums[3],
        in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
        in(reg32) b[0], in(reg32) b[1],
        options(nomem),
    );
}
