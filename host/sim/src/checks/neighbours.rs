//! Another block's shared memory is there only from that block's start to its exit.
//!
//! So an access has to follow a cluster barrier, which shows that every block has started, and has to
//! be known to the owner before its last thread exits.

use std::collections::BTreeMap;

use super::epoch::Epoch;
use super::ordering::Order;
use super::reporter::{Reporter, fault};
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, Request};
use crate::report::{FaultKind, Party, Position};

/// One cluster's.
#[derive(Default)]
pub struct Neighbours {
    have_met: bool,
    /// The latest of each thread to each other block, by the thread and the owner's rank, for as long
    /// as the owner has not heard of it.
    visits: BTreeMap<(u32, usize), Visit>,
}

struct Visit {
    epoch: Epoch,
    /// The generation of the cluster's barrier that the visitor came to next. An exit counts too.
    left_for: Option<u64>,
}

impl Neighbours {
    pub fn visit(
        &mut self,
        reporter: &mut Reporter,
        order: &Order,
        (owner, region): (usize, &Region),
        offsets: &Offsets,
        request: &Request,
    ) {
        if !self.have_met && request.lanes.any() {
            reporter.report_access(FaultKind::Race, region, offsets, request, |_| {
                let why = " in a block of its cluster that may not have started";
                (why.to_owned(), "begin the kernel with a cluster barrier")
            });
        }
        for agent in request.lanes.iter().map(|lane| order.at.ids.agent(lane)) {
            self.visits.insert((agent, owner), Visit { epoch: order.epoch(agent), left_for: None });
        }
    }

    #[inline(always)]
    pub fn has_visits(&self) -> bool {
        !self.visits.is_empty()
    }

    pub fn arrive(&mut self, order: &Order, lanes: Lanes, generation: u64) {
        let first = order.at.ids.agent(0);
        for (&(agent, _), visit) in self.visits.range_mut((first, 0)..(first + 32, 0)) {
            visit.left_for =
                visit.left_for.or(lanes.has((agent - first) as usize).then_some(generation));
        }
    }

    /// A thread of this block has seen this many generations of the cluster's barrier complete.
    pub fn pass(&mut self, rank: usize, completed: u64) {
        self.have_met = true;
        let is_over = |visit: &Visit| visit.left_for.is_some_and(|it| it < completed);
        self.visits.retain(|&(_, owner), visit| !(owner == rank && is_over(visit)));
    }

    pub fn exit(&mut self, reporter: &mut Reporter, order: &Order, lanes: Lanes, is_last: bool) {
        let at = order.at;
        let is_known = |visit: &Visit| lanes.iter().any(|lane| order.knows(lane, visit.epoch));
        self.visits.retain(|&(_, owner), visit| !(owner == at.ids.rank && is_known(visit)));
        let unheard = self.visits.iter().filter(|((_, owner), _)| is_last && *owner == at.ids.rank);
        for (_, &Visit { epoch: Epoch { cluster, agent, site, .. }, .. }) in unheard {
            let key = (FaultKind::Race, site, site);
            if reporter.log.again(key, 1) {
                continue;
            }
            let (thread, owner) =
                (at.grid.shape.identify(cluster, agent).1, Position(at.ids.block));
            let label = format!("{thread} uses the shared memory of block {owner}");
            let message = format!("{label}, which may have exited by then");
            let party = Party { thread, location: at.location_of(site).clone(), label };
            let cure = "end the kernel with a cluster barrier";
            reporter.log.first(key, 1, 0, fault(FaultKind::Race, message, vec![party], cure));
        }
    }
}
