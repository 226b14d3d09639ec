//! Programmatic dependent launch: the start of one kernel overlaps the end of the one before it.
//!
//! The host may start a kernel early if its PTX holds the wait below.

use crate::gpu_only;

/// Waits until the kernel before this one has finished, and lets the next one start setting up.
/// Call it before touching global memory.
#[gpu_only]
#[inline(always)]
pub fn wait_for_prior_grid() {
    // SAFETY: only waits and signals.
    unsafe { core::arch::asm!("griddepcontrol.wait;", "griddepcontrol.launch_dependents;") }
}
