//! What the lanes of a warp do together, and the atomics that usually follow.

use crate::device::ampere::shared::SharedAddress;
use cuda_std::gpu_only;

/// A barrier for the 32 lanes.
#[gpu_only]
#[inline(always)]
pub fn sync() {
    // SAFETY: only waits.
    unsafe { core::arch::asm!("bar.warp.sync 0xffffffff;") }
}

/// The greatest of the 32 lanes' values.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn max(value: u32) -> u32 {
    let greatest;
    core::arch::asm!("redux.sync.max.u32 {}, {}, 0xffffffff;", out(reg32) greatest, in(reg32) value);
    greatest
}

/// Lane 0's value. From this ptxas can tell that all lanes agree, and keeps one copy for the warp.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn uniform(value: u32) -> u32 {
    let first;
    core::arch::asm!(
        "shfl.sync.idx.b32 {}, {}, 0, 31, 0xffffffff;",
        out(reg32) first, in(reg32) value,
    );
    first
}

/// Raises a word of global memory to at least `value`, atomically.
///
/// # Safety
/// During this kernel the word is only ever accessed atomically.
#[gpu_only]
#[inline(always)]
pub unsafe fn raise(word: *mut u32, value: u32) {
    core::arch::asm!("red.global.max.u32 [{}], {};", in(reg64) word, in(reg32) value);
}

/// Stores a 16 × 16 piece of 16-bit values, held in pairs as the tensor cores leave their sums.
/// Lane l gives the address of row l % 16, from column l / 16 × 8.
///
/// # Safety
/// The whole warp calls this together, each lane with the address of 16 aligned bytes.
#[gpu_only]
#[inline(always)]
pub unsafe fn store_piece(row: SharedAddress, pairs: [u32; 4]) {
    core::arch::asm!(
        "stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {{{}, {}, {}, {}}};",
        in(reg32) row.0,
        in(reg32) pairs[0], in(reg32) pairs[1], in(reg32) pairs[2], in(reg32) pairs[3],
    );
}
