//! Addresses in shared memory, as the copy and matrix instructions take them.

use crate::tilings::TILE_ALIGNMENT;
use cuda_std::{gpu_only, shared::dynamic_shared_mem};

/// A byte offset into the block's shared memory.
#[derive(Clone, Copy)]
pub struct SharedAddress(pub u32);

impl SharedAddress {
    /// # Safety
    /// `pointer` points into shared memory.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn of<T>(pointer: *const T) -> Self {
        let address: u64;
        core::arch::asm!(
            "cvta.to.shared.u64 {}, {};",
            out(reg64) address, in(reg64) pointer, options(pure, nomem),
        );
        Self(address as u32)
    }

    /// The first place in dynamic shared memory where a swizzled tile may start.
    #[inline(always)]
    pub fn first_tile() -> Self {
        // SAFETY: dynamic shared memory is shared memory.
        let start = unsafe { Self::of(dynamic_shared_mem::<u8>()) };
        let spare = TILE_ALIGNMENT as u32 - 1;
        Self((start.0 + spare) & !spare)
    }

    #[inline(always)]
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u32)
    }

    /// Four floats. Unlike a plain load, this stays where it is written, ahead of its use.
    ///
    /// # Safety
    /// The address is aligned to 16 bytes, and no other thread is writing there.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load_four(self) -> [f32; 4] {
        let mut four = [0.0; 4];
        core::arch::asm!(
            "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) four[0], out(reg32) four[1], out(reg32) four[2], out(reg32) four[3],
            in(reg32) self.0,
        );
        four
    }

    /// The 16 bytes that hold values `col..col + 8` of a row, in a tile of 64 16-bit values a row.
    ///
    /// A row spans all 32 banks, so a column would lie in the same 4 banks all the way down. Each
    /// row therefore shuffles its eight pieces differently, and 8 rows of a column meet no conflict.
    #[inline(always)]
    pub fn swizzled(self, row: usize, col: usize) -> Self {
        self.plus(row * 128 + ((col / 8) ^ (row % 8)) * 16)
    }
}
