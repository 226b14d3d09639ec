//! The race check of the fast path. It reports nothing: where there may be something to, it says
//! no, and leaves the access to the [full check](super::check).

use super::visitors;
use crate::checks::history::Sweep;
use crate::checks::ordering::Order;
use crate::checks::shadow::Shadow;
use crate::kernel::instruction::{Op, Strength};
use crate::memory::{Class, Mover, Region, Spread};
use crate::report::Memory;
use crate::threads::Grid;

/// Another block of a cluster would not know what a block's barrier settles.
#[inline(always)]
pub fn has_backlog(grid: &Grid, region: &Region) -> bool {
    region.memory == Memory::Shared && grid.shape.blocks_per_cluster == 1
}

/// Says whether the access races with nothing. If so, it will count against later ones. `has_backlog`
/// is what that function says of the region, which a caller may know beforehand.
#[inline(always)]
pub fn try_check(
    order: &mut Order,
    (region, shadow): (&Region, &mut Shadow),
    spread: &Spread,
    how @ (class, mover): (Class, Mover),
    has_backlog: bool,
) -> bool {
    if class != Class::Read && shadow.witnesses.any() {
        return false;
    }
    let mut may_wait = false;
    if has_backlog {
        let backlog = &mut shadow.backlog;
        backlog.settle(order.timeline.settled[0]);
        let is_plain = order.knowledge.is_only_of_barriers(spread.lanes);
        if is_plain {
            backlog.review(order.knowledge, spread.lanes.first());
        }
        may_wait = match class {
            Class::Read => is_plain,
            Class::AtomicRead => false,
            // An engine's read is held against even the writes that it knows of.
            _ => (is_plain || class == Class::Write) && !order.at.grid.kernel.has_engines,
        };
        may_wait = may_wait && mover == Mover::Threads && backlog.has_room();
        let shift = shadow.history.fit(region, spread.size as usize);
        if may_wait && backlog.try_push(order, region, spread, class, shift) {
            return true;
        }
    }
    // It is lent copies, so that on the way above the originals can stay in the CPU's registers.
    in_history(&order.reborrow(), region, shadow, &{ *spread }, how, may_wait)
}

#[inline(never)]
fn in_history(
    order: &Order,
    region: &Region,
    shadow: &mut Shadow,
    spread: &Spread,
    (class, mover): (Class, Mover),
    may_wait: bool,
) -> bool {
    let Shadow { history, backlog, .. } = shadow;
    let is_noncoherent =
        matches!(order.at.instruction.op, Op::Memory(op) if op.strength == Strength::Noncoherent);
    if is_noncoherent && history.has_writes() {
        return false;
    }
    let (by, has_backlog) =
        (visitors(order, region, class, mover), has_backlog(order.at.grid, region));
    let mut may_have = |class| !has_backlog || backlog.may_have(class, spread.hull());
    let may_follow_write = may_have(Class::Write);
    let has_other_rivals = class.rivals().iter().any(|&it| it != Class::Write && may_have(it));
    // A read that follows the writes has no more to fear, and a write keeps no order with what is far.
    let will_wait = may_wait && !has_other_rivals && class == Class::Read;
    if has_other_rivals || !will_wait && class != Class::Write || backlog.may_hide_writes(order) {
        backlog.record(history, order, region, &by);
    }

    let knows = order.knowing(spread.lanes, mover, region.memory);
    let knows = order.at.grid.kernel.fine_ordering.then_some(&knows as &dyn Fn(usize, u64) -> bool);
    let sweep = Sweep::new(history, (region, spread), by, order.settled(), knows);
    let is_sound = match (class, mover) {
        // A thread's write needs a proxy fence before an engine reads it.
        (Class::Read, Mover::Engine { .. }) => {
            let threads = order.at.grid.shape.lanes_per_cluster();
            let is_of_engine = |write| write == 0 || by.format.unpack(write).agent >= threads;
            !history.has_atomic_writes() && sweep.follows_writes(history, Some(&is_of_engine))
        }
        _ => !may_follow_write || sweep.follows_writes(history, None),
    };
    if is_sound && will_wait {
        backlog.push(order, spread, class);
        return true;
    }
    let is_recorded = is_sound && sweep.try_record(history);
    if is_recorded && has_backlog {
        backlog.note(&by, Some(spread));
    }
    is_recorded
}
