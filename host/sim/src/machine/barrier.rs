//! Barriers of a block and of a cluster.

use std::rc::Rc;

use super::clock::{Clock, Steps};
use super::core::{Core, Next};
use super::reports::fault;
use super::warp::Wait;
use super::{Step, Stop};
use crate::lanes::Lanes;
use crate::ptx::instruction::{BarrierOp, Instruction, Op, Pc, Scope, Vote};
use crate::{FaultKind, Party};

/// A block has this many. Those numbered after them are where each warpgroup waits for `wgmma`.
pub const NAMED_BARRIERS: usize = 16;

#[derive(Default)]
pub struct Barrier {
    /// How often it has completed.
    pub generation: u64,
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
    agent: u32,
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

impl Core<'_, '_> {
    pub(super) fn barrier(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        op: BarrierOp,
    ) -> Step<Next> {
        let [number, threads] =
            [0, 1].map(|index| self.input(instruction, index)[lanes.first()] as u32 as usize);
        if number >= NAMED_BARRIERS || op.counted && (threads == 0 || !threads.is_multiple_of(32)) {
            return Err(self.report_trap(
                lanes.first(),
                "named a barrier past 15, or a count that is not a number of whole warps",
            ));
        }
        let warps = Some(threads / 32)
            .filter(|&warps| op.counted && warps != self.run.shape.warps_per_block);
        let here = Arrival {
            pc: self.path.pc,
            site: self.site(),
            agent: self.warp.first_agent() + lanes.first() as u32,
            counted: op.counted,
        };
        let predicates = self.input(instruction, 2);
        let ayes = if op.vote.is_some() {
            lanes.matching(|lane| predicates[lane] & 1 != 0).len()
        } else {
            0
        };

        let barrier = self.barrier_numbered(number);
        barrier.votes = [barrier.votes[0] + ayes, barrier.votes[1] + lanes.len()];
        let first = *barrier.first.get_or_insert(here);
        if first.pc != here.pc && op.aligned && !op.counted {
            return Err(self.report_divergence(first, lanes));
        }
        let clock = self.release(lanes);
        let wait = self.arrive_at(number, warps, lanes, &clock);
        Ok(if op.waits { self.wait(lanes, wait) } else { Next::Following })
    }

    fn barrier_numbered(&mut self, number: usize) -> &mut Barrier {
        let barriers = &mut self.cluster.blocks[self.warp.rank].barriers;
        barriers.resize_with(barriers.len().max(number + 1), Barrier::default);
        &mut barriers[number]
    }

    /// Returns what to wait for.
    pub fn arrive_at(
        &mut self,
        number: usize,
        warps: Option<usize>,
        lanes: Lanes,
        clock: &Clock,
    ) -> Wait {
        let warp = self.warp_in_block();
        let barrier = self.barrier_numbered(number);
        let generation = barrier.generation;
        barrier.warps = warps;
        barrier.arrive(warp, lanes, clock);
        self.review_barriers();
        Wait::Barrier { number, generation }
    }

    /// Completes each barrier that waits for nobody any more.
    pub fn review_barriers(&mut self) {
        let rank = self.warp.rank;
        for number in 0..self.block().barriers.len() {
            if !self.block().barriers[number].is_due(self.alive_in(rank)) {
                continue;
            }
            let (lanes, now) = (32 * self.run.shape.warps_per_block as u32, self.tick());
            let block = &mut self.cluster.blocks[rank];
            let barrier = &mut block.barriers[number];
            if barrier.first.is_some_and(|first| !first.counted) {
                // Every thread is waiting or has exited, so one step can cover the whole block.
                barrier
                    .gathered
                    .near
                    .join(&Steps::over(rank as u32 * lanes..(rank as u32 + 1) * lanes, now));
            }
            if let Some(first) = barrier.first {
                let location = &self.run.program.code[first.site as usize].location;
                self.run
                    .state
                    .observers
                    .each(|observer| observer.barrier_passed(block.position, location));
            }
            barrier.complete();
        }
        if self.cluster.barrier.is_due(&self.cluster.alive) {
            self.cluster.barrier.complete();
            self.cluster.events += 1;
        }
    }

    /// Moves the path past the barrier that it was waiting at.
    pub fn leave_barrier(&mut self, number: usize) {
        let (clock, [ayes, voters]) = self.block().barriers[number].outcome.clone();
        let (instruction, lanes) = (&self.run.program.code[self.path.pc as usize], self.path.lanes);
        self.path.pc += 1;
        let Op::Barrier(op) = instruction.op else { return self.acquire(lanes, &clock) };
        // What these lanes knew went into the barrier, so there is nothing to join.
        lanes.iter().for_each(|lane| self.warp.known[lane] = clock.clone());
        let result = match op.vote {
            None => return,
            Some(Vote::Count) => ayes,
            Some(Vote::All) => (ayes == voters).into(),
            Some(_) => (ayes > 0).into(),
        };
        self.write(instruction.outputs[0], lanes, &[result as u64; 32]);
    }

    pub fn arrive_in_cluster(&mut self, lanes: Lanes, relaxed: bool) {
        let clock = if relaxed {
            self.release_fenced(lanes, Scope::Near).unwrap_or_default()
        } else {
            self.release(lanes)
        };
        self.cluster.barrier.arrive(self.warp.index, lanes, &clock);
        self.review_barriers();
    }

    pub fn wait_for_cluster(&mut self, lanes: Lanes) -> Next {
        let barrier = &self.cluster.barrier;
        if barrier.generation == 0 || (barrier.arrived_of(self.warp.index) & lanes).any() {
            return self.wait(lanes, Wait::Event(self.cluster.events));
        }
        self.acquire(lanes, &barrier.outcome.0.clone());
        Next::Following
    }

    fn report_divergence(&mut self, first: Arrival, lanes: Lanes) -> Stop {
        let (_, thread) = self.run.shape.identify(self.cluster.number, first.agent);
        let location = self.run.program.code[first.site as usize].location.clone();
        let earlier = Party { thread, location, label: format!("{thread} waits at this barrier") };
        let later = self.party(lanes.first(), "waits at this one");
        let message =
            format!("{thread} waits at one barrier while {} waits at another", later.thread);
        let cure = "move the barrier out of the branch, so that every thread of the block reaches the same one";
        self.run.state.findings.add(fault(FaultKind::Barrier, message, vec![earlier, later], cure));
        Stop::Fault
    }
}
