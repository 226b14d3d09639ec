//! Finds the array that a plain `ld` or `st` or an atomic uses, and the short cut that suits it from then on.

use super::fast_path::{self, Target};
use super::parts::Core;
use super::shortcuts::plain_access::{Kind, afresh, in_stack, op_of, short_cut};
use super::shortcuts::{Habit, InlineCache};
use super::state::Common;
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::Lanes;
use crate::memory::{RegionId, address};
use crate::threads::Grid;

/// Says whether it made the access. Unless `is_untried`, the short cut has given up.
#[inline(never)]
pub fn try_access(core: &mut Core, placed: &Placed, lanes: Lanes, is_untried: bool) -> bool {
    let (Some(access), pc) = (placed.access, placed.pc as usize) else {
        if placed.shortcut == Shortcut::Atomic {
            aim_atomic(core, placed, lanes);
        }
        return false;
    };
    let (instruction, op) = (&core.grid.program.code[pc], op_of(core.grid, placed));
    let first = op.addressing()(core.rows().lane(placed.homes[0], lanes.first()));
    if first >> address::WINDOW_BITS == address::LOCAL_WINDOW {
        let cache = &mut core.common.caches[pc];
        (cache.run, cache.habit) = (short_cut(Kind::Stack), Habit::NONE);
        return in_stack(&mut core.sprint().0, placed, lanes);
    }
    let has_it = |target: &Target| target.offset(first, access.size.into()).is_some();
    let is_new = !has_it(&core.common.caches[pc].habit.target);
    if is_new {
        let target = core.port(instruction).0.aim(first, op.action, access.size.into());
        let Some(target) = target.filter(has_it) else { return false };
        core.common.caches[pc].habit = Habit::new(target);
    } else if !is_untried && access.uses_all {
        return false;
    }
    let uses_all = access.uses_all || {
        let users = super::access::users(&core.operands(instruction), op);
        op.usage.unread == 0 && !(lanes - users).any()
    };
    let (mut sprint, caches) = core.sprint();
    let kind = if access.reads { Kind::Read } else { Kind::Write };
    let is_made = afresh(&mut sprint, placed, &mut caches[pc].habit, lanes, (kind, uses_all));
    if is_new {
        choose_short_cut(core, pc, kind);
    }
    is_made
}

/// For the next time. A drawn order may hold any atomic back, which its short cut does not.
fn aim_atomic(core: &mut Core, placed: &Placed, lanes: Lanes) {
    let (grid, pc, op) = (core.grid, placed.pc as usize, op_of(core.grid, placed));
    let first = op.addressing()(core.rows().lane(placed.homes[0], lanes.first()));
    let size = op.ty.bytes();
    if core.common.caches[pc].habit.target.offset(first, size as u32).is_none()
        && !core.scheduler.is_drawn()
        && let Some(target) = core.port(&grid.program.code[pc]).0.aim(first, op.action, size)
        && lasts(grid, &target)
    {
        core.common.caches[pc].habit = Habit::new(target);
    }
}

/// Which array an address names depends on the block's rank, and an allocation may be freed.
fn lasts(grid: &Grid, target: &Target) -> bool {
    match target.id {
        RegionId::Shared(_) => grid.shape.blocks_per_cluster == 1,
        RegionId::Global(_) => !grid.kernel.uses_heap,
    }
}

/// After the first access to a target, since only that shows a buffer to be one that is only read.
fn choose_short_cut(core: &mut Core, pc: usize, mut kind: Kind) {
    let Common { caches, global, .. } = &mut *core.common;
    let InlineCache { run, habit, .. } = &mut caches[pc];
    let access = &core.grid.layout.code[pc].access.expect("it is an access");
    match habit.target.id {
        _ if !lasts(core.grid, &habit.target) => *habit = Habit::NONE,
        RegionId::Shared(_) => kind = kind.in_tile(access),
        RegionId::Global(index) if kind == Kind::Read => {
            let (region, shadow) = global.get(index);
            if fast_path::is_all_free_to_read(region, shadow) {
                kind = Kind::FreeRead;
            }
        }
        _ => {}
    }
    *run = short_cut(kind);
}
