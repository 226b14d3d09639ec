//! Flags: the locations through which threads hand over to each other with strong accesses.
//!
//! A flag keeps what has been released to it apart for each block, each cluster and the whole device.
//! A write releases to every one of those that its scope takes in, and a read looks in the same. So
//! the two meet only if each has the other in its scope.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::clock::{Clock, Tree};
use super::epoch::Epoch;
use super::ordering::Order;
use crate::kernel::instruction::{MemoryOp, Ordering, Scope};
use crate::lanes::Lanes;
use crate::report::Action;

/// More threads than this that watch one flag are not told apart.
const MOST_OBSERVERS: usize = 1024;

/// One region's, by their offsets.
#[derive(Default)]
pub struct Flags(FxHashMap<i64, Flag>);

#[derive(Default)]
struct Flag {
    /// By a scope, and the number of the block or the cluster.
    released: FxHashMap<(Scope, u64), Tree>,
    /// The cluster and the thread of the last `.release`, whose own later stores carry it on.
    releaser: Option<(u64, u32)>,
    /// Reads that found the latest value, and so come after every atomic that led to it.
    observers: Vec<Epoch>,
    /// Whether there has ever been one.
    is_watched: bool,
    /// Whether any has been in a loop that waits for the value to change.
    is_awaited: bool,
    /// What would have been released, if the writers' fences had all reached the whole device.
    meant: Tree,
}

impl Flags {
    /// Whether any of these lanes' strong accesses to the region could find a flag, or make one.
    pub fn may_matter(&self, order: &Order, lanes: Lanes, op: &MemoryOp) -> bool {
        let has_offer = |scope| op.action != Action::Read && !order.fenced(lanes, scope).is_empty();
        !self.0.is_empty()
            || op.usage.observes
            || op.ordering.release
            || order.scopes(op.ordering.scope).any(has_offer)
    }

    /// The release and the acquire that go with these lanes' strong access to one place.
    pub fn pass_through(&mut self, order: &mut Order, offset: i64, lanes: Lanes, op: &MemoryOp) {
        let (at, Ordering { scope: widest, acquire, release, is_stated }) = (order.at, op.ordering);
        let cluster = at.ids.cluster;
        let audience = |scope| match scope {
            Scope::Block => {
                (scope, cluster * at.grid.shape.blocks_per_cluster as u64 + at.ids.rank as u64)
            }
            Scope::Cluster => (scope, cluster),
            Scope::Device => (scope, 0),
        };
        let all = release.then(|| order.release(lanes).exported(cluster));
        let offers: Vec<_> = (order.scopes(widest).filter(|_| op.action != Action::Read))
            .map(|scope| (scope, all.clone().unwrap_or_else(|| order.fenced(lanes, scope))))
            .filter(|(_, offer)| !offer.is_empty())
            .collect();
        let flag = match self.0.entry(offset) {
            Entry::Vacant(_) if offers.is_empty() && !op.usage.observes => return,
            entry => entry.or_default(),
        };

        // An update adds to what its location passes on. Another thread's store starts afresh.
        let writer = Some((cluster, at.ids.agent(lanes.first())));
        if op.action == Action::Write && flag.releaser != writer {
            (flag.released, flag.releaser, flag.meant) = Default::default();
        }
        flag.releaser = if release { writer } else { flag.releaser };
        for (scope, offer) in offers {
            flag.released.entry(audience(scope)).or_default().join(&offer);
        }
        if at.grid.kernel.has_narrow_fences {
            flag.follow_narrow_fences(order, lanes, op);
        }
        flag.is_watched |= op.usage.observes;
        flag.is_awaited |= op.usage.spins;
        flag.note_observers(order, lanes, op);

        // `st` and `red` read nothing, and so acquire nothing.
        for scope in order.scopes(widest).filter(|_| !at.instruction.outputs.is_empty()) {
            let Some(found) = flag.released.get(&audience(scope)) else { continue };
            let mut clock = Clock::default();
            match (acquire, is_stated) {
                (true, _) => clock = Clock::imported(found, cluster),
                (false, true) => clock.seen[scope as usize] = found.clone(),
                _ => (clock.seen[scope as usize], clock.presumed) = (found.clone(), found.clone()),
            }
            order.acquire(lanes, &clock);
        }
    }

    pub fn is_watched(&self, offset: i64) -> bool {
        self.0.get(&offset).is_some_and(|flag| flag.is_watched)
    }

    pub fn is_awaited(&self, offset: i64) -> bool {
        self.0.get(&offset).is_some_and(|flag| flag.is_awaited)
    }

    /// Whether a lane comes after a read that found what all the atomics so far have left here.
    pub fn is_observed(&self, order: &Order, offset: i64, lane: usize) -> bool {
        let observers = self.0.get(&offset).map_or(&[][..], |flag| &flag.observers);
        observers.iter().any(|&read| order.knows(lane, read))
    }
}

impl Flag {
    fn follow_narrow_fences(&mut self, order: &mut Order, lanes: Lanes, op: &MemoryOp) {
        if op.usage.observes && !self.meant.is_empty() {
            order.acquire(lanes, &Clock { meant: self.meant.clone(), ..Clock::default() });
        }
        if op.action != Action::Read {
            self.meant.join(&order.fenced(lanes, Scope::Block));
        }
    }

    fn note_observers(&mut self, order: &Order, mut lanes: Lanes, op: &MemoryOp) {
        if op.action != Action::Read {
            // Of the lanes that update it together, only the last finds the work of all.
            lanes = lanes.iter().last().map_or(Lanes::NONE, Lanes::only);
            self.observers.clear();
        }
        for lane in lanes.iter().filter(|_| op.usage.observes) {
            let read = order.epoch(order.at.ids.agent(lane));
            let is_same =
                |other: &Epoch| (other.cluster, other.agent) == (read.cluster, read.agent);
            if self.observers.len() < MOST_OBSERVERS && !self.observers.iter().any(is_same) {
                self.observers.push(read);
            }
        }
    }
}
