//! What can go wrong between two atomic or volatile accesses, which the plain rule lets pass.

use super::Access;
use super::wording::{Gap, report};
use crate::checks::epoch::Epoch;
use crate::checks::flags::Flags;
use crate::checks::history::{History, Visit};
use crate::checks::reporter::Reporter;
use crate::checks::shadow::Shadow;
use crate::checks::witnesses::Kind;
use crate::kernel::instruction::{Instruction, MemoryOp, Op, Scope, Strength};
use crate::lanes::Lanes;
use crate::memory::Class;
use crate::report::Memory;

const WRITES: &[Class] = &[Class::AtomicWrite];
const READS_AND_WRITES: &[Class] = &[Class::AtomicWrite, Class::AtomicRead];

impl Access<'_> {
    /// For a strong access that `visit` has just put in the history.
    pub(super) fn check_strong(self, reporter: &mut Reporter, shadow: &mut Shadow, visit: &Visit) {
        let (Some(op), kernel) = (self.op(), self.order.at.grid.kernel) else { return };
        if kernel.has_weak_atomics {
            self.check_weak_atomics(reporter, shadow, visit, op);
        }
        if kernel.has_overwrites && self.request.class == Class::AtomicWrite {
            self.check_lost_updates(reporter, shadow, visit, op);
        }
        let reads_data = op.usage.only_reads || op.overwrites() && !op.usage.is_blind;
        if kernel.has_narrow_fences && reads_data {
            let judge = |lane, write| self.fence_gap(&shadow.flags, lane, write);
            self.report_all(reporter, &shadow.history, visit, WRITES, &judge);
        }
    }

    pub(super) fn report_all(
        self,
        reporter: &mut Reporter,
        history: &History,
        visit: &Visit,
        classes: &[Class],
        judge: &dyn Fn(usize, Epoch) -> Option<Gap>,
    ) {
        for (conflict, gap) in history.search(visit, classes, judge) {
            report(reporter, self, &conflict, gap);
        }
    }

    /// Atomics of too narrow a scope, and stores that are only volatile.
    fn check_weak_atomics(
        self,
        reporter: &mut Reporter,
        Shadow { history, flags, witnesses, .. }: &mut Shadow,
        visit: &Visit,
        op: &MemoryOp,
    ) {
        let is_write = self.request.class == Class::AtomicWrite;
        let judge = |lane: usize, earlier| {
            let offset = self.offsets[lane];
            if self.knows(lane, earlier) {
                None
            } else if !self.shares_a_scope(earlier) {
                let is_observed = flags.is_observed(self.order, offset, lane);
                self.gap(lane, earlier, Gap::Scope).filter(|_| !is_observed)
            } else if is_write && !flags.is_watched(offset) && self.overwrites_data(lane, earlier) {
                self.gap(lane, earlier, Gap::Volatile)
            } else {
                None
            }
        };
        let rivals = if is_write { READS_AND_WRITES } else { WRITES };
        let found = history.search(visit, rivals, judge);
        let unblamed = found.iter().fold(visit.lanes, |rest, (it, _)| rest - Lanes::only(it.lane));
        found.iter().for_each(|(conflict, gap)| report(reporter, self, conflict, *gap));
        for kind in [Kind::BlockScope, Kind::ClusterScope, Kind::VolatileStore] {
            let Some(kept) = witnesses.get(kind) else { continue };
            self.report_all(reporter, kept, &Visit { lanes: unblamed, ..*visit }, rivals, &judge);
        }

        let is_one_blocks = self.region.memory == Memory::Shared
            && self.order.at.grid.shape.blocks_per_cluster == 1;
        let kind = match op.ordering.scope {
            _ if is_write && op.strength == Strength::Volatile => Kind::VolatileStore,
            Scope::Block if !is_one_blocks => Kind::BlockScope,
            Scope::Cluster => Kind::ClusterScope,
            _ => return,
        };
        self.keep(witnesses.of(kind), visit);
    }

    /// A load and then a store are two steps, and another thread's update may fall between them.
    fn check_lost_updates(
        self,
        reporter: &mut Reporter,
        Shadow { history, flags, witnesses, .. }: &mut Shadow,
        visit: &Visit,
        op: &MemoryOp,
    ) {
        // Threads that wait for a word to change are taking turns with it.
        let judge = |lane: usize, earlier| {
            let is_ordered = self.knows(lane, earlier) || self.order.presumes(lane, earlier);
            (!is_ordered && !flags.is_awaited(self.offsets[lane])).then_some(Gap::LostUpdate)
        };
        // Many threads may mark one word alike, but `load() + 1` is lost even when they agree.
        let matters = |lane| op.usage.writes_back || !self.changes_nothing(lane);
        let is_blind_store =
            op.overwrites() && op.strength == Strength::Atomic && op.usage.is_blind;
        let writers =
            visit.lanes.filter(|lane| !op.usage.only_reads && (!is_blind_store || matters(lane)));
        let has_loaded = |lane| self.order.knowledge.has_loaded(lane, self.request.addresses[lane]);
        let overwriters = writers.filter(|lane| is_blind_store && has_loaded(lane));
        if let Some(kept) = witnesses.get(Kind::Overwrite) {
            let lanes = writers - overwriters;
            self.report_all(reporter, kept, &Visit { lanes, ..*visit }, WRITES, &judge);
        }
        if overwriters.any() {
            let visit = Visit { lanes: overwriters, ..*visit };
            let code = &self.order.at.grid.program.code;
            let judge = |lane, earlier: Epoch| match code[earlier.site as usize].op {
                Op::Memory(op) if op.usage.only_reads => None,
                // The history has this instruction's higher lanes already, and they come later.
                _ if self.is_of_this_store(earlier) && earlier.agent as usize % 32 > lane => None,
                _ => judge(lane, earlier),
            };
            self.report_all(reporter, history, &visit, WRITES, &judge);
            self.keep(witnesses.of(Kind::Overwrite), &visit);
        }
    }

    /// Atomic data cannot race, so only the fences show that its write was meant to come first.
    fn fence_gap(&self, flags: &Flags, lane: usize, write: Epoch) -> Option<Gap> {
        let (order, distance) = (self.order, self.distance(write));
        let is_meant = order.would_know_with_wider_fences(lane, write)
            && !self.knows(lane, write)
            && !flags.is_watched(self.offsets[lane]);
        // A reader of atomic data may do without a fence, but not with the wrong one.
        let is_excused = order.presumes(lane, write) && !order.fenced_short_of(lane, distance);
        (is_meant && !is_excused).then_some(Gap::FenceScope)
    }

    fn keep(&self, history: &mut History, visit: &Visit) {
        let format = self.order.timeline.epochs;
        history.visit(visit, &|lane, word| self.knows(lane, format.unpack(word)));
    }

    /// Two atomics are atomic to each other only if each has the other's thread in its scope.
    fn shares_a_scope(&self, earlier: Epoch) -> bool {
        let at = self.order.at;
        [&at.grid.program.code[earlier.site as usize], at.instruction].iter().all(
            |it| !matches!(it.op, Op::Memory(op) if op.ordering.scope < self.distance(earlier)),
        )
    }

    fn is_of_this_store(&self, earlier: Epoch) -> bool {
        earlier.site == self.order.at.site() && self.is_of_this_warp(earlier)
    }

    /// Whether either of two strong writes is only volatile, and their order shows.
    fn overwrites_data(&self, lane: usize, earlier: Epoch) -> bool {
        let at = self.order.at;
        let is_volatile =
            |it: &Instruction| matches!(it.op, Op::Memory(op) if op.strength == Strength::Volatile);
        match is_volatile(at.instruction) {
            true => !self.is_of_this_store(earlier) && !self.changes_nothing(lane),
            false => is_volatile(&at.grid.program.code[earlier.site as usize]),
        }
    }
}
