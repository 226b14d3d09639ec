//! Barriers of a block and of a cluster.

use std::rc::Rc;

use warplab_ptx::launch::MAX_LARGE_CLUSTER_BLOCKS;

use crate::checks::{Clock, Neighbours, Order, Reporter, Steps, hangs, races};
use crate::error::Step;
use crate::kernel::instruction::{BarrierOp, Engine, Op, Pc, Scope, Vote};
use crate::lanes::Lanes;
use crate::report::{FaultKind, Party, Thread};
use crate::threads::{Alive, Operands, Path, Wait, WarpIds};
use crate::views::Viewers;

/// A block has this many. Those numbered after them are where each warpgroup waits for `wgmma`.
const NAMED_BARRIERS: usize = 16;

#[derive(Default)]
struct Barrier {
    /// How often it has completed.
    generation: u64,
    /// For each warp, the threads that have come. Empty while nobody has.
    arrived: Vec<Lanes>,
    /// How many warps complete it. None means all that have not exited.
    warps: Option<usize>,
    first: Option<Arrival>,
    gathered: Clock,
    /// Whether that has the clock of those who know only what barriers have told them.
    has_plain_clock: bool,
    /// Whether any thread has come and not waited.
    is_passed_by: bool,
    /// How many came with a true predicate, and how many came.
    votes: [usize; 2],
    /// What it gave those who waited, the last time that it completed.
    outcome: (Rc<Clock>, [usize; 2]),
    /// Whether that was all of the block.
    has_settled: bool,
}

#[derive(Clone, Copy)]
struct Arrival {
    pc: Pc,
    site: Pc,
    thread: Thread,
    op: BarrierOp,
}

impl Barrier {
    #[inline(always)]
    fn arrive(&mut self, warp: usize, lanes: Lanes, clock: Option<&Clock>) {
        while self.arrived.len() <= warp {
            self.arrived.push(Lanes::NONE);
        }
        self.arrived[warp] |= lanes;
        clock.inspect(|clock| self.gathered.join(clock));
    }

    fn arrived_of(&self, warp: usize) -> Lanes {
        self.arrived.get(warp).copied().unwrap_or_default()
    }

    /// As on a GPU, it counts whole warps, and does not wait for threads that have exited.
    #[inline(always)]
    fn is_due(&self, alive: &[Lanes]) -> bool {
        let is_here = |warp: &usize| !(alive[*warp] - self.arrived_of(*warp)).any();
        match self.warps {
            _ if self.arrived.is_empty() => false,
            None => (0..alive.len()).rev().all(|warp| is_here(&warp)),
            Some(warps) => {
                (0..alive.len()).filter(|&warp| self.arrived_of(warp).any()).filter(is_here).count()
                    >= warps
            }
        }
    }

    fn complete(&mut self) {
        self.outcome =
            (Rc::new(std::mem::take(&mut self.gathered)), std::mem::take(&mut self.votes));
        self.arrived.clear();
        (self.first, self.has_plain_clock, self.is_passed_by) = Default::default();
        self.generation += 1;
    }
}

/// One cluster's.
#[derive(Default)]
pub struct Barriers {
    /// By rank and number. Each is made when it is first used.
    of_blocks: [Vec<Barrier>; MAX_LARGE_CLUSTER_BLOCKS],
    of_cluster: Barrier,
    /// For each rank, its first thread to exit, and the choice that led that thread there.
    first_exits: [Option<(Thread, Pc)>; MAX_LARGE_CLUSTER_BLOCKS],
}

impl Barriers {
    /// Whether a wait in the block of this rank is over. `events` are the cluster's.
    #[inline(always)]
    pub fn ends(&self, wait: Wait, rank: usize, events: u64) -> bool {
        match wait {
            Wait::Barrier { number, generation } => {
                self.of_blocks[rank][number].generation > generation
            }
            Wait::Event(before) => events > before,
            _ => false,
        }
    }

    pub fn of_cluster_completed(&self) -> u64 {
        self.of_cluster.generation
    }

    /// A plain arrival that is neither the first nor the last, and so has only itself to note.
    #[inline(always)]
    pub fn try_join(
        &mut self,
        ids: &WarpIds,
        path: &Path,
        number: usize,
        alive: &Alive,
    ) -> Option<Wait> {
        let barrier = self.of_blocks[ids.rank].get_mut(number)?;
        let (warp, alive) = (ids.warp_in_block, alive.in_block(ids.rank));
        // Warps take their turns in a ring, so the next is the likeliest to be missing.
        let next = if warp + 1 < alive.len() { warp + 1 } else { 0 };
        let is_plain = barrier.first?.pc == path.pc
            && barrier.has_plain_clock
            && !(barrier.arrived_of(warp) & path.lanes).any()
            && next != warp
            && (alive[next] - barrier.arrived_of(next)).any();
        is_plain.then(|| {
            barrier.arrive(warp, path.lanes, None);
            Wait::Barrier { number, generation: barrier.generation }
        })
    }

    /// What one gave when it last completed, if the whole block had waited there.
    #[inline(always)]
    pub fn settled_clock(&self, rank: usize, number: usize) -> Option<&Rc<Clock>> {
        Some(&self.of_blocks[rank][number]).filter(|it| it.has_settled).map(|it| &it.outcome.0)
    }

    #[inline(always)]
    fn numbered(&mut self, rank: usize, number: usize) -> &mut Barrier {
        let barriers = &mut self.of_blocks[rank];
        if number >= barriers.len() {
            barriers.resize_with(number + 1, Barrier::default);
        }
        &mut barriers[number]
    }
}

/// The running warp, at its cluster's barriers.
pub struct Meeting<'a> {
    pub barriers: &'a mut Barriers,
    pub alive: &'a Alive,
    pub neighbours: &'a mut Neighbours,
    pub operands: Operands<'a>,
    pub order: Order<'a>,
    pub reporter: Reporter<'a>,
    pub viewers: &'a mut Viewers,
}

impl Meeting<'_> {
    /// Returns what to wait for, if anything.
    pub fn arrive(&mut self, lanes: Lanes, op: BarrierOp) -> Step<Option<Wait>> {
        let (at, lane) = (self.order.at, lanes.first());
        let number = self.operands.lane(0, lane) as u32 as usize;
        let threads = if op.counted { self.operands.lane(1, lane) as u32 as usize } else { 0 };
        if number >= NAMED_BARRIERS || op.counted && (threads == 0 || !threads.is_multiple_of(32)) {
            let what = "named a barrier past 15, or a count that is not a number of whole warps";
            return Err(self.reporter.trap(lane, what));
        }
        let warps = Some(threads / 32)
            .filter(|&warps| op.counted && warps != at.grid.shape.warps_per_block);
        let ayes =
            op.vote.map_or(0, |_| lanes.filter(|lane| self.operands.lane(2, lane) & 1 != 0).len());

        let barrier = self.barriers.numbered(at.ids.rank, number);
        barrier.votes = [barrier.votes[0] + ayes, barrier.votes[1] + lanes.len()];
        let here = || Arrival { pc: at.path.pc, site: at.site(), thread: at.thread(lane), op };
        let Arrival { pc, site, thread, op: first } = *barrier.first.get_or_insert_with(here);
        let size = |warps: Option<usize>| 32 * warps.unwrap_or(at.grid.shape.warps_per_block);
        let misuse = if (barrier.arrived_of(at.ids.warp_in_block) & lanes).any() {
            let cure =
                "between two arrivals, wait for something that follows the barrier's completion";
            Some((format!("comes to barrier {number} again before it has completed"), cure))
        } else if !barrier.arrived.is_empty() && barrier.warps != warps {
            let [own, other] = [warps, barrier.warps].map(size);
            let what = format!(
                "expects {own} threads at barrier {number}, where {thread} expects {other}"
            );
            Some((what, "give all who use a barrier together the same count"))
        } else if first.vote != op.vote {
            let what = format!("and {thread} do not both take the same vote at barrier {number}");
            Some((what, "have all who use a barrier together reduce in the same way, or none"))
        } else {
            None
        };
        if let Some((what, cure)) = misuse {
            return Err(self.reporter.fatal(FaultKind::Barrier, lanes, &what, cure));
        }
        if pc != at.path.pc && op.aligned && !op.counted {
            let (location, label) =
                (at.location_of(site).clone(), format!("{thread} waits at this barrier"));
            let later = at.party(lane, at.site(), "waits at this one");
            return Err(hangs::report_divergence(
                Party { thread, location, label },
                later,
                self.reporter.log,
            ));
        }
        barrier.is_passed_by |= !op.waits;
        let wait = match self.order.plain_clock(lanes).filter(|_| !first.counted) {
            // When it completes, one step will stand for all that the block has done.
            Some(clock) => {
                if !std::mem::replace(&mut barrier.has_plain_clock, true) {
                    barrier.gathered.join(clock);
                }
                self.order.timeline.tick();
                self.arrive_at(number, warps, lanes, None)
            }
            None => {
                let clock = self.order.release(lanes);
                self.arrive_at(number, warps, lanes, Some(&clock))
            }
        };
        Ok(op.waits.then_some(wait))
    }

    /// A `wgmma` is the work of four warps, and each of them waits for all of it.
    pub fn arrive_in_warpgroup(&mut self, lanes: Lanes) -> Wait {
        let at = self.order.at;
        let agent = at.grid.shape.engine_of(at.ids.agent(0), Engine::Tensor);
        let done = self.order.knowledge.waited_for(lanes.first(), Engine::Tensor);
        let clock = Clock::of(Steps::over(agent..agent + 32, done));
        self.arrive_at(NAMED_BARRIERS + at.ids.warp_in_block / 4, Some(4), lanes, Some(&clock))
    }

    fn arrive_at(
        &mut self,
        number: usize,
        warps: Option<usize>,
        lanes: Lanes,
        clock: Option<&Clock>,
    ) -> Wait {
        let ids = self.order.at.ids;
        let barrier = self.barriers.numbered(ids.rank, number);
        let generation = barrier.generation;
        barrier.warps = warps;
        barrier.arrive(ids.warp_in_block, lanes, clock);
        self.review();
        Wait::Barrier { number, generation }
    }

    /// For lanes that are no longer alive.
    pub fn exit(&mut self, lanes: Lanes) {
        let at = self.order.at;
        races::check_exit(&mut self.reporter, &self.order, lanes);
        if self.neighbours.has_visits() {
            let is_last = !self.alive.any_in_block(at.ids.rank);
            self.neighbours.arrive(&self.order, lanes, self.barriers.of_cluster.generation);
            self.neighbours.exit(&mut self.reporter, &self.order, lanes, is_last);
        }
        let choice = if at.instruction.guard.is_some() { at.site() } else { at.path.last_choice };
        self.barriers.first_exits[at.ids.rank]
            .get_or_insert_with(|| (at.thread(lanes.first()), choice));
        // Nobody waits for a thread that has exited.
        self.review();
    }

    /// Completes each barrier that waits for nobody any more.
    fn review(&mut self) {
        let at = self.order.at;
        let (rank, threads) = (at.ids.rank, 32 * at.grid.shape.warps_per_block as u32);
        for barrier in &mut self.barriers.of_blocks[rank] {
            if !barrier.is_due(self.alive.in_block(rank)) {
                continue;
            }
            let now = self.order.timeline.tick();
            barrier.has_settled =
                barrier.first.is_some_and(|it| !it.op.counted) && !barrier.is_passed_by;
            if barrier.has_settled {
                self.order.timeline.settled[rank] = now;
            }
            if let Some(first) = barrier.first {
                if !first.op.counted {
                    if let Some(exit) = self.barriers.first_exits[rank] {
                        hangs::warn_of_exit(&mut self.reporter, (first.thread, first.site), exit);
                    }
                    // Every thread is waiting or has exited, so one step can cover the whole block.
                    let block = rank as u32 * threads..(rank as u32 + 1) * threads;
                    barrier.gathered.near.join(&Steps::over(block, now));
                }
                self.viewers
                    .each(|viewer| viewer.barrier_passed(at.ids.block, at.location_of(first.site)));
            }
            barrier.complete();
        }
        if self.barriers.of_cluster.is_due(&self.alive.warps) {
            self.barriers.of_cluster.complete();
        }
    }

    /// Gives the path what the barrier that it was waiting at has gathered.
    pub fn leave(&mut self, number: usize) {
        let (at, lanes) = (self.order.at, self.order.at.path.lanes);
        let Barrier { outcome: (ref clock, [ayes, voters]), has_settled, .. } =
            self.barriers.of_blocks[at.ids.rank][number];
        let Op::Barrier(op) = at.instruction.op else { return self.order.acquire(lanes, clock) };
        match has_settled {
            true => self.order.knowledge.adopt_settled(lanes, clock),
            false => self.order.knowledge.adopt(lanes, clock),
        }
        let result = match op.vote {
            None => return,
            Some(Vote::Count) => ayes,
            Some(Vote::All) => (ayes == voters).into(),
            Some(_) => (ayes > 0).into(),
        };
        self.operands.write_words(0, lanes, &[result as u32; 32]);
    }

    pub fn arrive_in_cluster(&mut self, lanes: Lanes, relaxed: bool) {
        let scope = self.order.scopes(Scope::Cluster).last().unwrap_or(Scope::Block);
        let clock = self.order.arrival(lanes, scope, relaxed);
        self.neighbours.arrive(&self.order, lanes, self.barriers.of_cluster.generation);
        self.barriers.of_cluster.arrive(self.order.at.ids.warp, lanes, Some(&clock));
        self.review();
    }

    /// Says whether the barrier that these lanes arrived at has completed.
    pub fn pass_cluster_barrier(&mut self, lanes: Lanes) -> bool {
        let barrier = &self.barriers.of_cluster;
        let is_open =
            barrier.generation > 0 && !(barrier.arrived_of(self.order.at.ids.warp) & lanes).any();
        if is_open {
            self.order.acquire(lanes, &barrier.outcome.0);
            self.neighbours.pass(self.order.at.ids.rank, barrier.generation);
        }
        is_open
    }
}
