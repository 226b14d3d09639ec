//! Addresses in shared memory, as the copy and matrix instructions take them.

use crate::gpu_only;
use crate::raw::{dynamic_shared, layout::TILE_ALIGNMENT, Stored};

/// A byte offset into the block's shared memory. Unlike a plain load or store, one made through
/// this stays where it is written, however far ahead of its use.
#[derive(Clone, Copy)]
pub struct SharedAddress(pub u32);

impl SharedAddress {
    /// That of an ordinary pointer.
    ///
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

    /// The start of dynamic shared memory.
    #[inline(always)]
    pub fn dynamic() -> Self {
        // SAFETY: dynamic shared memory is shared memory.
        unsafe { Self::of(dynamic_shared::<u8>()) }
    }

    /// The first place in dynamic shared memory where a swizzled tile may start.
    #[inline(always)]
    pub fn first_tile() -> Self {
        let spare = TILE_ALIGNMENT as u32 - 1;
        Self((Self::dynamic().0 + spare) & !spare)
    }

    /// This many bytes further on.
    #[inline(always)]
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u32)
    }

    /// `ld.shared`
    ///
    /// # Safety
    /// The address is aligned to what is loaded, and no other thread is writing there.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load<T: Stored>(self) -> T {
        let bits;
        core::arch::asm!(
            "ld.shared.b{} {}, [{}];",
            const 8 * core::mem::size_of::<T>(), out(reg32) bits, in(reg32) self.0,
        );
        T::from_bits(bits)
    }

    /// 16 bytes, by one instruction.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load_vec4(self) -> [f32; 4] {
        let mut four = [0.0; 4];
        core::arch::asm!(
            "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) four[0], out(reg32) four[1], out(reg32) four[2], out(reg32) four[3],
            in(reg32) self.0,
        );
        four
    }

    /// The 16-bit values at this address and at `other`, as a pair.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn load_pair(self, other: Self) -> u32 {
        let pair;
        core::arch::asm!(
            "{{ .reg .b16 x, y; ld.shared.b16 x, [{1}]; ld.shared.b16 y, [{2}]; mov.b32 {0}, {{x, y}}; }}",
            out(reg32) pair, in(reg32) self.0, in(reg32) other.0,
        );
        pair
    }

    /// `st.shared`
    ///
    /// # Safety
    /// The address is aligned to what is stored, and no other thread touches it.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn store<T: Stored>(self, value: T) {
        core::arch::asm!(
            "st.shared.b{} [{}], {};",
            const 8 * core::mem::size_of::<T>(), in(reg32) self.0, in(reg32) value.bits(),
        );
    }

    /// `red.shared.add`, an atomic addition that gives nothing back.
    ///
    /// # Safety
    /// There is a `u32` here, which other threads touch only with atomics.
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn add_atomically(self, value: u32) {
        core::arch::asm!(
            "red.relaxed.cta.shared.add.u32 [{}], {};",
            in(reg32) self.0, in(reg32) value,
        );
    }

    /// 16 bytes, by one instruction.
    ///
    /// # Safety
    /// As for [`Self::store`].
    #[gpu_only]
    #[inline(always)]
    pub unsafe fn store_pairs(self, pairs: [u32; 4]) {
        core::arch::asm!(
            "st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};",
            in(reg32) self.0,
            in(reg32) pairs[0], in(reg32) pairs[1], in(reg32) pairs[2], in(reg32) pairs[3],
        );
    }
}
