//! Barriers of a block and of a cluster.

use std::rc::Rc;

use crate::checks::{Clock, Order, Reporter, Steps, hangs};
use crate::error::Step;
use crate::kernel::instruction::{BarrierOp, Engine, Op, Pc, Scope, Vote};
use crate::lanes::Lanes;
use crate::report::{Party, Thread};
use crate::threads::{Alive, Operands, Wait};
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
    /// How many came with a true predicate, and how many came.
    votes: [usize; 2],
    /// What it gave those who waited, the last time that it completed.
    outcome: (Rc<Clock>, [usize; 2]),
}

#[derive(Clone, Copy)]
struct Arrival {
    pc: Pc,
    site: Pc,
    thread: Thread,
    counted: bool,
}

impl Barrier {
    fn arrive(&mut self, warp: usize, lanes: Lanes, clock: &Clock) {
        self.arrived.resize(self.arrived.len().max(warp + 1), Lanes::NONE);
        self.arrived[warp] |= lanes;
        self.gathered.join(clock);
    }

    fn arrived_of(&self, warp: usize) -> Lanes {
        self.arrived.get(warp).copied().unwrap_or_default()
    }

    /// As on a GPU, it counts whole warps, and does not wait for threads that have exited.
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
        self.first = None;
        self.generation += 1;
    }
}

/// One cluster's.
#[derive(Default)]
pub struct Barriers {
    /// By rank and number. Each is made when it is first used.
    of_blocks: Vec<Vec<Barrier>>,
    of_cluster: Barrier,
}

impl Barriers {
    /// How often one has completed.
    pub fn completed(&self, rank: usize, number: usize) -> u64 {
        self.of_blocks[rank][number].generation
    }

    pub fn of_cluster_completed(&self) -> u64 {
        self.of_cluster.generation
    }

    fn numbered(&mut self, rank: usize, number: usize) -> &mut Barrier {
        self.of_blocks.resize_with(self.of_blocks.len().max(rank + 1), Vec::new);
        let barriers = &mut self.of_blocks[rank];
        barriers.resize_with(barriers.len().max(number + 1), Barrier::default);
        &mut barriers[number]
    }
}

/// The running warp, at its cluster's barriers.
pub struct Meeting<'a> {
    pub barriers: &'a mut Barriers,
    pub alive: &'a Alive,
    pub operands: Operands<'a>,
    pub order: Order<'a>,
    pub reporter: Reporter<'a>,
    pub viewers: &'a mut Viewers,
}

impl Meeting<'_> {
    /// Returns what to wait for, if anything.
    pub fn arrive(&mut self, lanes: Lanes, op: BarrierOp) -> Step<Option<Wait>> {
        let (at, lane) = (self.order.at, lanes.first());
        let [number, threads] =
            [0, 1].map(|index| self.operands.input(index)[lane] as u32 as usize);
        if number >= NAMED_BARRIERS || op.counted && (threads == 0 || !threads.is_multiple_of(32)) {
            let what = "named a barrier past 15, or a count that is not a number of whole warps";
            return Err(self.reporter.trap(lane, what));
        }
        let warps = Some(threads / 32)
            .filter(|&warps| op.counted && warps != at.grid.shape.warps_per_block);
        let predicates = self.operands.input(2);
        let ayes = op.vote.map_or(0, |_| lanes.matching(|lane| predicates[lane] & 1 != 0).len());

        let barrier = self.barriers.numbered(at.seat.rank, number);
        barrier.votes = [barrier.votes[0] + ayes, barrier.votes[1] + lanes.len()];
        let here = || Arrival {
            pc: at.path.pc,
            site: at.site(),
            thread: at.thread(lane),
            counted: op.counted,
        };
        let Arrival { pc, site, thread, .. } = *barrier.first.get_or_insert_with(here);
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
        let clock = self.order.release(lanes);
        let wait = self.arrive_at(number, warps, lanes, &clock);
        Ok(op.waits.then_some(wait))
    }

    /// A `wgmma` is the work of four warps, and each of them waits for all of it.
    pub fn arrive_in_warpgroup(&mut self, lanes: Lanes) -> Wait {
        let at = self.order.at;
        let agent = at.grid.shape.engine_of(at.seat.agent(0), Engine::Tensor);
        let done = self.order.knowledge.waited_for(lanes.first(), Engine::Tensor);
        let clock = Clock::of(Steps::over(agent..agent + 32, done));
        self.arrive_at(NAMED_BARRIERS + at.seat.warp_in_block / 4, Some(4), lanes, &clock)
    }

    fn arrive_at(
        &mut self,
        number: usize,
        warps: Option<usize>,
        lanes: Lanes,
        clock: &Clock,
    ) -> Wait {
        let seat = self.order.at.seat;
        let barrier = self.barriers.numbered(seat.rank, number);
        let generation = barrier.generation;
        barrier.warps = warps;
        barrier.arrive(seat.warp_in_block, lanes, clock);
        self.review();
        Wait::Barrier { number, generation }
    }

    /// Completes each barrier that waits for nobody any more.
    pub fn review(&mut self) {
        let at = self.order.at;
        let (rank, threads) = (at.seat.rank, 32 * at.grid.shape.warps_per_block as u32);
        let of_block = self.barriers.of_blocks.get_mut(rank).into_iter().flatten();
        for barrier in of_block.filter(|barrier| barrier.is_due(self.alive.in_block(rank))) {
            let now = self.order.timeline.tick();
            if let Some(first) = barrier.first {
                if !first.counted {
                    // Every thread is waiting or has exited, so one step can cover the whole block.
                    let block = rank as u32 * threads..(rank as u32 + 1) * threads;
                    barrier.gathered.near.join(&Steps::over(block, now));
                }
                self.viewers.each(|viewer| {
                    viewer.barrier_passed(at.seat.block, at.location_of(first.site))
                });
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
        let (ref clock, [ayes, voters]) = self.barriers.of_blocks[at.seat.rank][number].outcome;
        let Op::Barrier(op) = at.instruction.op else { return self.order.acquire(lanes, clock) };
        self.order.adopt(lanes, clock);
        let result = match op.vote {
            None => return,
            Some(Vote::Count) => ayes,
            Some(Vote::All) => (ayes == voters).into(),
            Some(_) => (ayes > 0).into(),
        };
        self.operands.write(0, lanes, &[result as u64; 32]);
    }

    pub fn arrive_in_cluster(&mut self, lanes: Lanes, relaxed: bool) {
        let clock = match relaxed {
            true => self.order.release_fenced(lanes, Scope::Near).unwrap_or_default(),
            false => self.order.release(lanes),
        };
        self.barriers.of_cluster.arrive(self.order.at.seat.warp, lanes, &clock);
        self.review();
    }

    /// Says whether the barrier that these lanes arrived at has completed.
    pub fn pass_cluster_barrier(&mut self, lanes: Lanes) -> bool {
        let barrier = &self.barriers.of_cluster;
        let is_open =
            barrier.generation > 0 && !(barrier.arrived_of(self.order.at.seat.warp) & lanes).any();
        if is_open {
            self.order.acquire(lanes, &barrier.outcome.0);
        }
        is_open
    }
}
