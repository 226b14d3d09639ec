//! Instructions of sm_90a.

pub mod cluster;
pub mod dependent_launch;
pub mod mbarrier;
pub mod tma;
pub mod warpgroup;
pub mod wgmma;

use crate::gpu_only;

/// True in one lane. Unlike a test of the lane's number, this tells ptxas that only one goes on.
///
/// # Safety
/// The whole warp calls this together.
#[gpu_only]
#[inline(always)]
pub unsafe fn elect() -> bool {
    let elected: u32;
    core::arch::asm!(
        "{{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 {}, 1, 0, p; }}",
        out(reg32) elected,
    );
    elected != 0
}
