//! What a kernel asks of the GPU, and where that is more than it gives.

use warplab_ptx::{ValidLaunch, ptxas};

use super::reporter::{Reporter, Wording, fault};
use crate::h100;
use crate::report::{Fault, FaultKind, Party, Thread};
use crate::threads::{At, Grid};

/// For a path that has just entered a function. The simulator's own stack has room to go on.
pub fn check_stack(reporter: &mut Reporter) {
    let At { grid, path, .. } = reporter.at;
    let (frame, depth) = (path.frame, path.callers.len());
    if frame.stack_bytes <= grid.stack_bytes || !(grid.kernel.has_recursion || frame.is_indirect) {
        return;
    }
    let site = frame.site.unwrap_or(frame.call);
    reporter.report_at(site, FaultKind::StackOverflow, path.lanes, path.lanes.first(), || Wording {
        why: format!(
            ": at call depth {depth} it needs about {} bytes, and a GPU gives it {}",
            frame.stack_bytes, grid.stack_bytes
        ),
        ..Wording::plain(
            "overflows its stack",
            "with recursion or a call through a pointer, the stack has a fixed size: use a loop, keep fewer local variables, or raise the limit with cuCtxSetLimit in a host program",
        )
    });
}

pub fn aliased_arrays(grid: &Grid) -> Option<Fault> {
    let [(first, _), (second, _)] = &grid.kernel.dynamic_arrays[..] else { return None };
    let uses = grid.kernel.dynamic_arrays.iter().map(|(name, location)| Party {
        thread: Thread::default(),
        location: location.clone(),
        label: format!("`{name}` starts at offset 0 of the dynamic shared memory"),
    });
    let message = format!("`{first}` and `{second}` are two names for the same shared memory");
    let cure = "declare one dynamic array, and place the others at offsets in it";
    Some(fault(FaultKind::AliasedArrays, message, uses.collect(), cure))
}

pub fn too_many_registers(grid: &Grid, launch: &ValidLaunch) -> Option<Fault> {
    let (entry, routine) = (launch.entry(), &grid.program.routines[grid.program.entry]);
    let allowed = h100::registers_per_thread(grid.shape.warps_per_block);
    let most = entry.max_registers.unwrap_or(u32::MAX).min(h100::MAX_REGISTERS_PER_THREAD);
    // Told the size of the block, ptxas spills what does not fit.
    let is_bounded = entry.max_threads.is_some() || entry.required_block.is_some();
    let named: usize = grid.program.routines.iter().map(|routine| routine.registers).sum();
    if is_bounded || most <= allowed || 2 * named <= allowed as usize {
        return None;
    }
    let (needed, how) = match ptxas::registers(launch.module(), entry) {
        Some(counted) => (counted, "by ptxas's count"),
        None => (routine.pressure.min(most), "or more, by an estimate"),
    };
    let message = format!(
        "`{}` needs {needed} registers a thread {how}, and a block of {} threads leaves each {allowed}, so a GPU would refuse the launch",
        entry.name, grid.shape.threads_per_block
    );
    let location = Some(grid.program.code[routine.start? as usize].location.clone());
    let cure =
        Some("use a smaller block, or give the kernel launch bounds so that ptxas keeps to them");
    (needed > allowed).then(|| Fault {
        location,
        cure,
        ..Fault::new(FaultKind::TooManyRegisters, message)
    })
}
