//! The race check: holds an access against its cells' history.

mod quick;
mod strong;
mod wording;

pub use quick::{has_backlog, try_check};
use wording::{Gap, report};

use super::epoch::Epoch;
use super::history::{Conflict, History, Visit, Visitors};
use super::ordering::Order;
use super::reporter::{Reporter, Wording};
use super::shadow::Shadow;
use super::witnesses::Kind;
use crate::kernel::instruction::{Engine, MemoryOp, Op, Scope, Strength};
use crate::lanes::Lanes;
use crate::memory::{Class, Mover, Offsets, Region, Request, little_endian};
use crate::report::{Action, FaultKind, Memory};
use crate::rows::Row;

/// A warp's access to one array, before any byte has moved.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub order: &'a Order<'a>,
    pub region: &'a Region,
    pub offsets: &'a Offsets,
    /// It has only lanes that are in bounds and aligned.
    pub request: &'a Request<'a>,
    /// What a store stores.
    pub rows: &'a [Row],
}

/// Compilers load whole vectors, and load ahead of a guard. What is then thrown away cannot race.
pub fn check(reporter: &mut Reporter, shadow: &mut Shadow, access: Access) {
    let request = access.request.of(access.request.lanes & access.request.users);
    let unread = access.op().filter(|op| op.action == Action::Read).map_or(0, |op| op.usage.unread);
    if unread == 0 {
        return Access { request: &request, ..access }.check(reporter, shadow);
    }
    for element in (0..request.count).filter(|element| unread >> element & 1 == 0) {
        let skipped = (element * request.ty.bytes()) as i64;
        let offsets = &access.offsets.map(|offset| offset.wrapping_add(skipped));
        Access { request: &Request { count: 1, ..request }, offsets, ..access }
            .check(reporter, shadow);
    }
}

/// A block's shared memory goes to the next block when it exits, even if a store still reads it.
pub fn check_exit(reporter: &mut Reporter, order: &Order, lanes: Lanes) {
    if let Some((unfinished, site)) = order.knowledge.unfinished_stores(lanes) {
        reporter.report_at(site, FaultKind::Race, unfinished, unfinished.first(), || {
            Wording::plain(
                "exits while this tile store may still be reading shared memory",
                "commit the store, and wait for its group before the kernel ends",
            )
        });
    }
}

#[inline(always)]
fn visitors(order: &Order, region: &Region, class: Class, mover: Mover) -> Visitors {
    let (grid, format, thread) = (order.at.grid, order.timeline.epochs, order.at.ids.agent(0));
    let (agent, step) = match mover {
        Mover::Threads => (thread, format.agent_unit()),
        Mover::Copies => (grid.shape.engine_of(thread, Engine::Copy), format.agent_unit()),
        Mover::Engine { agent, .. } => (agent, 0),
    };
    let room = match region.memory {
        _ if !grid.kernel.fine_ordering => 0,
        Memory::Shared => 1 << 20,
        _ => (1 << 16) + region.bytes.len() / 16,
    };
    let (epoch, by_threads) = (order.packed_epoch(agent), mover == Mover::Threads);
    Visitors { class, epoch, step, format, by_threads, room }
}

impl Access<'_> {
    fn check(self, reporter: &mut Reporter, shadow: &mut Shadow) {
        let Shadow { history, flags, backlog, .. } = shadow;
        let Self { order, region, offsets, request, .. } = self;
        let (by, format) =
            (visitors(order, region, request.class, request.mover), order.timeline.epochs);
        let visit = Visit { by, region, offsets, lanes: request.lanes, size: request.bytes() };
        let settled = order.settled();
        if has_backlog(order.at.grid, region) {
            backlog.settle(order.timeline.settled[0]);
            backlog.record(history, order, region, &by);
            backlog.note(&by, None);
        }
        if self.op().is_some_and(|op| op.is_stored_once) {
            let by = Visitors { by_threads: false, ..by };
            let any_earlier = history.visit(&Visit { by, ..visit }, &|_, _| false);
            return any_earlier.iter().for_each(|it| report(reporter, self, it, Gap::Scatter));
        }
        let conflicts = match order.at.grid.kernel.fine_ordering {
            true => {
                history.visit(&visit, &order.knowing(request.lanes, request.mover, region.memory))
            }
            false => history.visit(&visit, &|_, word| settled.has(word)),
        };
        if let Some(repeated) = shadow.witnesses.get(Kind::Repeated)
            && matches!(request.class, Class::Write | Class::AtomicWrite)
        {
            self.check_repeated(reporter, repeated, &visit);
        }
        let mut is_clean = true;
        for conflict @ &Conflict { lane, offset, earlier, class } in &conflicts {
            if self.repeats(conflict) {
                let is_known = |word| self.knows(lane, format.unpack(word));
                shadow.witnesses.of(Kind::Repeated).keep(&visit, conflict, is_known);
                continue;
            }
            is_clean = false;
            if class == Class::AtomicWrite
                && flags.is_observed(order, offset as i64, request.issuer(lane))
            {
                continue;
            }
            if let Some(gap) = self.gap(lane, earlier, Gap::Ordering) {
                report(reporter, self, conflict, gap);
            }
        }
        if is_clean {
            self.check_further(reporter, shadow, &visit);
        }
    }

    /// Some pairs need more than that rule asks of them.
    #[inline]
    fn check_further(self, reporter: &mut Reporter, shadow: &mut Shadow, visit: &Visit) {
        let (history, writes) = (&shadow.history, &[Class::AtomicWrite, Class::Write]);
        match (self.request.class, self.request.mover) {
            (Class::Read, Mover::Engine { .. }) if history.has_writes() => {
                let judge = |_, write| self.lacks_proxy_fence(write).then_some(Gap::ProxyFence);
                self.report_all(reporter, history, visit, writes, &judge)
            }
            (Class::Read, _)
                if self.strength() == Strength::Noncoherent && history.has_writes() =>
            {
                self.report_all(reporter, history, visit, writes, &|_, _| Some(Gap::Coherence))
            }
            (Class::AtomicRead | Class::AtomicWrite, _) => {
                self.check_strong(reporter, shadow, visit)
            }
            _ => {}
        }
    }

    /// Of several threads that stored one value, any may be the last. So a write has to follow all.
    fn check_repeated(self, reporter: &mut Reporter, repeated: &History, visit: &Visit) {
        let judge = |lane, earlier| {
            let store = Conflict { lane, offset: 0, earlier, class: Class::Write };
            let is_harmless = self.knows(lane, earlier) || self.repeats(&store);
            self.gap(lane, earlier, Gap::Ordering).filter(|_| !is_harmless)
        };
        for (conflict, gap) in repeated.search(visit, &[History::KEPT], judge) {
            report(reporter, self, &Conflict { class: Class::Write, ..conflict }, gap);
        }
    }

    /// Whether an earlier access to this array happens before a lane's.
    #[inline]
    fn knows(&self, lane: usize, earlier: Epoch) -> bool {
        let lane = self.request.issuer(lane) % 32;
        self.order.knows(lane, earlier)
            || self.region.memory == Memory::Shared && self.order.knows_in_shared(lane, earlier)
    }

    /// What to report of an earlier access that a lane does not know of. It is `otherwise`, unless
    /// a flag would order the two but for its reader's fence.
    fn gap(&self, lane: usize, earlier: Epoch, otherwise: Gap) -> Option<Gap> {
        if !self.order.presumes(self.request.issuer(lane), earlier) {
            return Some(otherwise);
        }
        // CUDA's own manual has a flag's reader use volatile instead. Nobody excuses a lock so.
        let is_excused = self.strength().is_strong() && !self.order.at.grid.kernel.takes_locks;
        (!is_excused).then_some(Gap::ReadersFence)
    }

    fn strength(&self) -> Strength {
        self.op().map_or(Strength::Plain, |op| op.strength)
    }

    fn op(&self) -> Option<&MemoryOp> {
        self.order.at.instruction.op.as_memory()
    }

    fn epoch(&self, lane: usize) -> Epoch {
        let by = visitors(self.order, self.region, self.request.class, self.request.mover);
        by.format.unpack(by.epoch + by.step * lane as u64)
    }

    /// The narrowest scope that holds both this warp and the thread of an earlier access.
    fn distance(&self, earlier: Epoch) -> Scope {
        let at = self.order.at;
        match earlier.agent as usize / 32 / at.grid.shape.warps_per_block {
            _ if earlier.cluster != at.ids.cluster => Scope::Device,
            rank if rank != at.ids.rank => Scope::Cluster,
            _ => Scope::Block,
        }
    }

    /// Whether a lane stores just what another thread of its warp stored with the same instruction.
    /// In shared memory, where compilers have whole blocks do that, any thread of its block.
    fn repeats(&self, &Conflict { lane, earlier, class, .. }: &Conflict) -> bool {
        let Self { order, region, request, .. } = *self;
        let is_near = self.distance(earlier) == Scope::Block
            && (region.memory == Memory::Shared || self.is_of_this_warp(earlier));
        let is_same_store = [class, request.class] == [Class::Write; 2]
            && matches!(order.at.instruction.op, Op::Memory(_) | Op::Mbarrier(_))
            && earlier.site == order.at.site();
        is_near && is_same_store && self.changes_nothing(lane)
    }

    fn is_of_this_warp(&self, earlier: Epoch) -> bool {
        let ids = self.order.at.ids;
        (earlier.cluster, earlier.agent as usize / 32) == (ids.cluster, ids.warp)
    }

    /// Whether a lane's store finds its value there already, once the lanes before it have stored.
    fn changes_nothing(&self, lane: usize) -> bool {
        let Self { region, offsets, request, rows, .. } = *self;
        let before = request.lanes & Lanes::below(lane);
        let neighbour = before.matching(|other| offsets[other] == offsets[lane]).iter().last();
        (0..request.count).all(|element| {
            let (row, width) = (&rows[element], request.ty.bytes());
            let held = &region.bytes[offsets[lane] as usize + element * width..][..width];
            let held = neighbour.map_or(little_endian(held), |other| row[other]);
            request.ty.extend(held ^ row[lane]) == 0
        })
    }

    /// An engine sees a thread's write only after a proxy fence, by the writer or by the issuer.
    fn lacks_proxy_fence(&self, write: Epoch) -> bool {
        let (Order { at, timeline, .. }, memory) = (self.order, self.region.memory);
        let issuer = at.ids.agent(self.request.issuer(0));
        let fences = [write.agent, issuer].map(|thread| timeline.last_proxy_fence(thread, memory));
        write.agent < at.grid.shape.lanes_per_cluster()
            && match write.cluster == at.ids.cluster {
                true => fences.iter().all(|&fence| fence < write.time),
                // That cluster's timeline is gone, so any such fence in the kernel has to do.
                false => !at.grid.kernel.fences_global_proxy,
            }
    }
}
