//! Instructions of sm_80 and later, and the layouts of shared memory that they suit.

pub mod async_copy;
pub mod convert;
mod epilogue;
pub mod mma;
mod padded;
mod shared;
mod shifted;
mod swizzled;

pub use epilogue::EpilogueTile;
pub use padded::Padded;
pub use shared::SharedAddress;
pub use shifted::Shifted;
pub use swizzled::Swizzled;

use crate::gpu_only;

/// The greatest of the 32 lanes' values. ptxas knows that all lanes agree on the result, and works
/// out what follows from it only once for the warp.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn warp_max(value: u32) -> u32 {
    let greatest;
    core::arch::asm!("redux.sync.max.u32 {}, {}, 0xffffffff;", out(reg32) greatest, in(reg32) value);
    greatest
}
