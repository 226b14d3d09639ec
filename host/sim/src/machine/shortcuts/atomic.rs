//! An atomic that [only updates](crate::kernel::instruction::MemoryOp::only_updates), on the
//! [fast path](crate::machine::fast_path).

use super::plain_access::op_of;
use super::{InlineCache, Sprint};
use crate::checks::Order;
use crate::kernel::instruction::Width;
use crate::kernel::layout::Placed;
use crate::machine::access::News;
use crate::machine::fast_path;
use crate::machine::port::{move_bytes, pick};
use crate::machine::warp::Warp;
use crate::memory::{Class, Mover, Request, Spread};
use crate::rows::{self, vectorised};
use crate::threads::{At, Wait, ZEROS};

vectorised!(
    /// It also says no once it has run and seems to be spinning. The path has then yielded.
    pub fn update(sprint: &mut Sprint, placed: &Placed, cache: &mut InlineCache) -> bool {
        let (lanes, target, mut room) = (sprint.lanes_of(placed), cache.habit.target, None);
        if !lanes.any() || target.length == 0 {
            return false;
        }
        sprint.go_to(placed);
        let Sprint { rows, grid, warp, global, shared, timeline, viewers, activity, .. } = sprint;
        let (Warp { ids, paths, knowledge, .. }, op) = (&mut **warp, op_of(grid, placed));
        let (bases, size) = (rows.addresses(placed.homes[0], lanes), op.ty.bytes() as u32);
        let Some(spread) =
            target.offset(op.addressing()(bases.of(lanes.first())), size).and_then(|it| {
                Spread::new(bases, lanes, [it, size], target.length as usize, &mut room)
            })
        else {
            return false;
        };

        let at = At::new(grid, ids, &paths.running);
        let (order, (region, shadow)) =
            (&mut Order { at, knowledge, timeline }, pick(global, shared, target.id));
        let how @ (class, _) = (Class::AtomicWrite, Mover::Threads);
        if op.usage.width != Width::Whole && shadow.history.is_finer_than(4)
            || grid.kernel.has_flags && shadow.flags.may_matter(order, lanes, op)
            || !fast_path::clear(order, (region, shadow), &spread, how, (true, false))
        {
            return false;
        }
        if let Some(meter) = &mut viewers.meter {
            meter.spread(at, region.memory, op.action, &spread, false);
        }

        let offsets = spread.offsets();
        let addresses = rows::of(|lane| target.start + u64::from(offsets[lane]));
        let (offsets, values) = (rows::of(|lane| offsets[lane].into()), &mut [ZEROS; 2]);
        values[0] = rows.row(placed.homes[1]);
        let plain = Request::plain(op.action, &addresses, lanes, op.ty, 1);
        let request = &Request { class, update: op.update, ..plain };
        shadow.ledger.iter_mut().for_each(|ledger| ledger.defer(at, &offsets, request, values));
        move_bytes(region, &offsets, request, values);

        let news = News::of(op, !at.instruction.outputs.is_empty(), &addresses, lanes, values);
        activity.signalled |= news.changed_memory;
        let is_spinning = news.seen.is_some_and(|seen| paths.sees_again(seen));
        if is_spinning {
            activity.spun |= news.is_global;
            paths.running.wait = Wait::Yielded;
        }
        if lanes != sprint.lanes {
            sprint.count_idle_lanes(placed, lanes);
        }
        !is_spinning
    }
);
