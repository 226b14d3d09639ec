//! How threads come to know of each other's accesses.
//!
//! A release adds what a thread has done and knows to a barrier or an atomic. An acquire adds what
//! that holds to what the thread knows.

use std::collections::VecDeque;
use std::rc::Rc;

use super::clock::{Clock, Steps, Time};
use super::shadow::Shadow;
use super::stamp::{Stamp, StampFormat};
use crate::kernel::instruction::{Engine, MemoryOp, Pc, Scope};
use crate::lanes::Lanes;
use crate::report::Action;
use crate::threads::At;

/// A cluster's time.
pub struct Timeline {
    pub now: Time,
    pub stamps: StampFormat,
    /// When each thread last ran `fence.proxy.async`. Empty until one does.
    proxy_fences: Vec<Time>,
}

impl Timeline {
    pub fn new(stamps: StampFormat) -> Self {
        Self { now: 1, stamps, proxy_fences: Vec::new() }
    }

    /// Returns the time of the accesses so far, and gives those that follow a later one.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now - 1
    }

    pub fn last_proxy_fence(&self, thread: u32) -> Time {
        self.proxy_fences.get(thread as usize).copied().unwrap_or(0)
    }
}

/// What a warp's threads know.
#[derive(Default)]
pub struct Knowledge {
    /// What happens before each thread's next access, besides its own accesses. Lanes that know
    /// the same share one clock, so the work is done once for each group of them.
    clocks: [Rc<Clock>; 32],
    /// Most kernels need none of this, so it is made on first use.
    dealings: Option<Box<[Dealings; 32]>>,
    /// Whether the warp has run a `wgmma.fence`.
    pub tensor_ready: bool,
}

/// One thread's, with fences and with the engines that work for it.
#[derive(Clone, Default)]
struct Dealings {
    /// What it knew at its last fence that reached this scope, and when that was.
    fenced: [Option<(Rc<Clock>, Time)>; 2],
    /// What its relaxed atomics have seen, which its next fence acquires.
    seen: Option<Rc<Clock>>,
    engines: [Groups; 3],
}

/// One engine's work for one thread.
#[derive(Clone, Default)]
struct Groups {
    /// When each group that has not been waited for was committed.
    pending: VecDeque<Time>,
    /// The work issued up to this time is complete.
    done: Time,
    /// When the latest work was issued, and where.
    latest: (Time, Pc),
}

impl Knowledge {
    pub fn forget(&mut self) {
        self.clocks.fill(Rc::default());
        (self.dealings, self.tensor_ready) = (None, false);
    }

    /// The time up to which a thread has waited for an engine's work.
    pub fn waited_for(&self, lane: usize, engine: Engine) -> Time {
        self.dealings.as_ref().map_or(0, |lanes| lanes[lane].engines[engine as usize].done)
    }

    /// Those of the lanes with a tile store that they have not waited for, and where the first began it.
    pub fn unfinished_stores(&self, lanes: Lanes) -> Option<(Lanes, Pc)> {
        let dealings = self.dealings.as_ref()?;
        let stores = |lane: usize| &dealings[lane].engines[Engine::Store as usize];
        let unfinished = lanes.matching(|lane| stores(lane).latest.0 > stores(lane).done);
        unfinished.any().then(|| (unfinished, stores(unfinished.first()).latest.1))
    }

    fn dealings(&mut self, lane: usize) -> &mut Dealings {
        &mut self.dealings.get_or_insert_default()[lane]
    }

    fn groups(&mut self, lane: usize, engine: Engine) -> &mut Groups {
        &mut self.dealings(lane).engines[engine as usize]
    }
}

/// Happens-before, as the running warp takes part in it.
pub struct Order<'a> {
    pub at: At<'a>,
    pub knowledge: &'a mut Knowledge,
    pub timeline: &'a mut Timeline,
}

impl Order<'_> {
    /// For an access that an agent makes now.
    #[inline]
    pub fn stamp(&self, agent: u32) -> Stamp {
        Stamp {
            cluster: self.at.seat.cluster,
            agent,
            time: self.timeline.now,
            site: self.at.site(),
        }
    }

    /// Whether an earlier access happens before what a lane does now.
    #[inline]
    pub fn knows(&self, lane: usize, earlier: Stamp) -> bool {
        let (known, thread) = (&self.knowledge.clocks[lane], self.at.seat.agent(lane));
        if earlier.cluster != self.at.seat.cluster {
            return earlier.time <= known.time_in(earlier.cluster, earlier.agent);
        }
        let waited_for = |engine: Engine| {
            earlier.agent == self.at.grid.shape.engine_of(thread, engine)
                && earlier.time <= self.knowledge.waited_for(lane, engine)
        };
        earlier.agent == thread
            || earlier.time <= known.near.time_of(earlier.agent)
            || waited_for(Engine::Copy)
            || waited_for(Engine::Store)
    }

    /// While only whole blocks synchronise, this test of a packed stamp is all that a lane knows:
    /// what its block did before the last barrier.
    #[inline(always)]
    pub fn before_barrier(&self, lane: usize) -> impl Fn(u64) -> bool + use<> {
        let lanes = 32 * self.at.grid.shape.warps_per_block as u32;
        let agent = self.at.seat.rank as u32 * lanes;
        let time = self.knowledge.clocks[lane].near.time_of(agent);
        self.timeline
            .stamps
            .covering(Stamp { cluster: self.at.seat.cluster, agent, time, site: 0 }, lanes)
    }

    /// All that these lanes have done and know.
    pub fn release(&mut self, lanes: Lanes) -> Clock {
        let (now, first, clocks) =
            (self.timeline.tick(), self.at.seat.agent(0), &self.knowledge.clocks);
        let mut clock = Clock::default();
        for group in lanes.grouped_by(|lane| Rc::as_ptr(&clocks[lane])) {
            clock.join(&clocks[group.first()]);
        }
        clock.near.join(&Steps::of_lanes(first, |lane| if lanes.has(lane) { now } else { 0 }));
        if self.knowledge.dealings.is_some() {
            for engine in [Engine::Copy, Engine::Store] {
                let done = |lane| {
                    if lanes.has(lane) { self.knowledge.waited_for(lane, engine) } else { 0 }
                };
                clock
                    .near
                    .join(&Steps::of_lanes(self.at.grid.shape.engine_of(first, engine), done));
            }
        }
        clock
    }

    /// What these lanes had done and known at their last fence, if they have run one.
    pub fn release_fenced(&self, lanes: Lanes, scope: Scope) -> Option<Clock> {
        let dealings = self.knowledge.dealings.as_ref()?;
        let fenced = |lane: usize| {
            dealings[lane].fenced[scope as usize].as_ref().filter(|_| lanes.has(lane))
        };
        let mut clock = None::<Clock>;
        for group in lanes.grouped_by(|lane| fenced(lane).map(|(known, _)| Rc::as_ptr(known))) {
            if let Some((known, _)) = fenced(group.first()) {
                clock.get_or_insert_default().join(known);
            }
        }
        let own = |lane| fenced(lane).map_or(0, |&(_, time)| time);
        clock.as_mut()?.near.join(&Steps::of_lanes(self.at.seat.agent(0), own));
        clock
    }

    pub fn acquire(&mut self, lanes: Lanes, clock: &Clock) {
        let before: [_; 32] = std::array::from_fn(|lane| Rc::as_ptr(&self.knowledge.clocks[lane]));
        for group in lanes.grouped_by(|lane| before[lane]) {
            let mut joined = clock.clone();
            joined.join(&self.knowledge.clocks[group.first()]);
            self.adopt(group, &Rc::new(joined));
        }
    }

    /// Acquires a clock that already holds all that these lanes know, so there is nothing to join.
    pub fn adopt(&mut self, lanes: Lanes, clock: &Rc<Clock>) {
        lanes.iter().for_each(|lane| self.knowledge.clocks[lane] = clock.clone());
    }

    pub fn fence(&mut self, lanes: Lanes, scope: Scope) {
        let now = self.timeline.tick();
        for lane in lanes.iter() {
            if let Some(seen) = self.knowledge.dealings(lane).seen.take() {
                self.acquire(Lanes::only(lane), &seen);
            }
            let fenced = Some((self.knowledge.clocks[lane].clone(), now));
            self.knowledge.dealings(lane).fenced[..=scope as usize].fill(fenced);
        }
    }

    pub fn proxy_fence(&mut self, lanes: Lanes) {
        let (now, fences) = (self.timeline.tick(), &mut self.timeline.proxy_fences);
        fences.resize(self.at.grid.shape.lanes_per_cluster() as usize, 0);
        lanes.iter().for_each(|lane| fences[self.at.seat.agent(lane) as usize] = now);
    }

    /// The release and the acquire that go with these lanes' atomic or volatile access to one place.
    pub fn pass_through(&mut self, shadow: &mut Shadow, offset: i64, lanes: Lanes, op: &MemoryOp) {
        let cluster = self.at.seat.cluster;
        let scopes = [(Scope::Near, Some(cluster)), (Scope::Far, None)];
        for &(scope, reach) in &scopes[..=op.scope as usize] {
            let offered = match op.action {
                Action::Read => None,
                _ if op.release => Some(self.release(lanes)),
                _ => self.release_fenced(lanes, scope),
            };
            // An update adds to what its location passes on. A store starts afresh.
            if op.action == Action::Write {
                shadow.released.remove(&(offset, reach));
            }
            if let Some(clock) = offered {
                let held = shadow.released.entry((offset, reach)).or_default();
                *held = held.joined(&clock.exported(cluster));
            }
            let Some(held) = shadow.released.get(&(offset, reach)) else { continue };
            let clock = Clock::imported(held, cluster);
            if op.acquire {
                self.acquire(lanes, &clock);
                continue;
            }
            for lane in lanes.iter() {
                Rc::make_mut(self.knowledge.dealings(lane).seen.get_or_insert_default())
                    .join(&clock);
            }
        }
    }

    pub fn begin_store(&mut self, lane: usize) {
        self.knowledge.groups(lane, Engine::Store).latest = (self.timeline.now, self.at.site());
    }

    /// Makes one group of the work that each lane has given an engine since its last.
    pub fn commit(&mut self, lanes: Lanes, engine: Engine) {
        let now = self.timeline.tick();
        lanes.iter().for_each(|lane| self.knowledge.groups(lane, engine).pending.push_back(now));
    }

    /// Waits for all of each lane's groups but the latest `allowed`.
    pub fn wait_for_groups(&mut self, lanes: Lanes, engine: Engine, allowed: usize) {
        for lane in lanes.iter() {
            let groups = self.knowledge.groups(lane, engine);
            let complete = groups.pending.len().saturating_sub(allowed);
            groups.done = groups.pending.drain(..complete).next_back().unwrap_or(groups.done);
        }
    }
}
