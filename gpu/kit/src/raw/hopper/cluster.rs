//! Clusters: blocks that run at the same time and can reach each other's shared memory.
//!
//! A launch that asks for none has clusters of one block.

use crate::gpu_only;

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident: $register:literal;)*) => {$(
        $(#[$doc])*
        #[gpu_only]
        #[inline(always)]
        pub fn $name() -> u32 {
            let value;
            // SAFETY: reads a register that never changes.
            unsafe {
                core::arch::asm!(
                    concat!("mov.u32 {}, %", $register, ";"),
                    out(reg32) value, options(pure, nomem),
                );
            }
            value
        }
    )*};
}

registers! {
    /// The blocks in a cluster.
    blocks: "cluster_nctarank";
    /// Its side along x. The block at x and y has the rank x + y × `blocks_x`.
    blocks_x: "cluster_nctaid.x";
    /// Its side along y.
    blocks_y: "cluster_nctaid.y";
}

/// A barrier for every thread of the cluster, after which new mbarriers may be used. It orders
/// nothing else, which makes it cheap.
///
/// # Safety
/// Every thread of the cluster comes to this call.
#[gpu_only]
#[inline(always)]
pub unsafe fn sync_barriers() {
    core::arch::asm!("barrier.cluster.arrive.relaxed;", "barrier.cluster.wait;");
}
