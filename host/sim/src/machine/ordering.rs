//! How threads come to know of each other's accesses, and the race check that relies on it.
//!
//! A release adds what a thread has done and knows to a barrier or an atomic. An acquire adds what
//! that holds to what the thread knows. Two accesses race if neither was known to the other.

use std::rc::Rc;

use super::access::{Mover, Offsets, Place, Request};
use super::clock::{Clock, Steps, Time};
use super::core::Core;
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::observers::{Stamp, Visit};
use crate::ptx::instruction::{Engine, MemoryOp, Scope};
use crate::{Action, Memory};

impl Core<'_, '_> {
    /// Returns the time of the accesses so far, and gives those that follow a later one.
    pub fn tick(&mut self) -> Time {
        self.cluster.now += 1;
        self.cluster.now - 1
    }

    /// All that these lanes have done and know.
    pub fn release(&mut self, lanes: Lanes) -> Clock {
        let now = self.tick();
        let mut clock = Clock::default();
        for group in lanes.grouped_by(|lane| Rc::as_ptr(&self.warp.known[lane])) {
            clock.join(&self.warp.known[group.first()]);
        }
        let first = self.warp.first_agent();
        clock.near.join(&Steps::of_lanes(first, |lane| if lanes.has(lane) { now } else { 0 }));
        if let Some(ordering) = &self.warp.ordering {
            for engine in [Engine::Copy, Engine::Store] {
                let done = |lane: usize| {
                    if lanes.has(lane) { ordering[lane].engines[engine as usize].done } else { 0 }
                };
                clock.near.join(&Steps::of_lanes(self.run.shape.engine_of(first, engine), done));
            }
        }
        clock
    }

    /// What these lanes had done and known at their last fence, if they have run one.
    pub fn release_fenced(&self, lanes: Lanes, scope: Scope) -> Option<Clock> {
        let ordering = self.warp.ordering.as_ref()?;
        let fenced = |lane: usize| {
            ordering[lane].fenced[scope as usize].as_ref().filter(|_| lanes.has(lane))
        };
        let mut clock = None::<Clock>;
        for group in lanes.grouped_by(|lane| fenced(lane).map(|(known, _)| Rc::as_ptr(known))) {
            if let Some((known, _)) = fenced(group.first()) {
                clock.get_or_insert_default().join(known);
            }
        }
        let own = |lane| fenced(lane).map_or(0, |&(_, time)| time);
        clock.as_mut()?.near.join(&Steps::of_lanes(self.warp.first_agent(), own));
        clock
    }

    pub fn acquire(&mut self, lanes: Lanes, clock: &Clock) {
        let before: [_; 32] = std::array::from_fn(|lane| Rc::as_ptr(&self.warp.known[lane]));
        for group in lanes.grouped_by(|lane| before[lane]) {
            let mut joined = clock.clone();
            joined.join(&self.warp.known[group.first()]);
            let joined = Rc::new(joined);
            group.iter().for_each(|lane| self.warp.known[lane] = joined.clone());
        }
    }

    pub fn fence(&mut self, lanes: Lanes, scope: Scope) {
        let now = self.tick();
        for lane in lanes.iter() {
            if let Some(seen) = self.warp.ordering()[lane].seen.take() {
                self.acquire(Lanes::only(lane), &seen);
            }
            let fenced = Some((self.warp.known[lane].clone(), now));
            self.warp.ordering()[lane].fenced[..=scope as usize].fill(fenced);
        }
    }

    pub fn proxy_fence(&mut self, lanes: Lanes) {
        let now = self.tick();
        self.cluster.proxy_fences.resize(self.run.shape.lanes_per_cluster() as usize, 0);
        lanes.iter().for_each(|lane| self.cluster.proxy_fences[32 * self.warp.index + lane] = now);
    }

    /// The release and the acquire that go with an atomic or volatile access.
    pub fn synchronise_through(&mut self, addresses: &Row, lanes: Lanes, op: &MemoryOp) {
        if !self.run.fine_ordering {
            return;
        }
        let cluster = self.cluster.number;
        let scopes = [(Scope::Near, Some(cluster)), (Scope::Far, None)];
        for group in lanes.grouped_by(|lane| addresses[lane]) {
            let address = addresses[group.first()];
            let Place::Region(region, start) = self.resolve(address).0 else { continue };
            let offset = address.wrapping_sub(start) as i64;
            for &(scope, reach) in &scopes[..=op.scope as usize] {
                let offered = match op.action {
                    Action::Read => None,
                    _ if op.release => Some(self.release(group)),
                    _ => self.release_fenced(group, scope),
                };
                let released = &mut self.run.state.regions[region].released;
                // An update adds to what its location passes on. A store starts afresh.
                if op.action == Action::Write {
                    released.remove(&(offset, reach));
                }
                if let Some(clock) = offered {
                    let held = released.entry((offset, reach)).or_default();
                    *held = held.joined(&clock.exported(cluster));
                }
                let Some(held) = released.get(&(offset, reach)) else { continue };
                let clock = Clock::imported(held, cluster);
                if op.acquire {
                    self.acquire(group, &clock);
                } else {
                    for lane in group.iter() {
                        Rc::make_mut(self.warp.ordering()[lane].seen.get_or_insert_default())
                            .join(&clock);
                    }
                }
            }
        }
    }

    #[inline]
    pub fn stamp(&self, agent: u32) -> Stamp {
        Stamp { cluster: self.cluster.number, agent, time: self.cluster.now, site: self.site() }
    }

    /// While only whole blocks synchronise, this test of a packed stamp is all that a lane knows:
    /// what its block did before the last barrier.
    #[inline]
    pub fn before_barrier(&self, lane: usize) -> impl Fn(u64) -> bool + use<> {
        let lanes = 32 * self.run.shape.warps_per_block as u32;
        let agent = self.warp.rank as u32 * lanes;
        let time = self.warp.known[lane].near.time_of(agent);
        self.run
            .stamps
            .covering(Stamp { cluster: self.cluster.number, agent, time, site: 0 }, lanes)
    }

    pub fn check_races(&mut self, region: usize, offsets: &Offsets, request: &Request) {
        let (format, shape, warp, cluster) =
            (self.run.stamps, self.run.shape, &*self.warp, self.cluster.number);
        let first = warp.first_agent();
        let (agent, step) = match request.mover {
            Mover::Threads => (first, 1),
            Mover::Copies => (shape.engine_of(first, Engine::Copy), 1),
            Mover::Engine { agent, .. } => (agent, 0),
        };
        let is_known = |lane: usize, earlier: u64| {
            let (lane, earlier) = (request.issuer(lane) % 32, format.unpack(earlier));
            let (known, thread) = (&warp.known[lane], first + lane as u32);
            if earlier.cluster != cluster {
                return earlier.time <= known.time_in(earlier.cluster, earlier.agent);
            }
            let waited_for = |engine: Engine| {
                earlier.agent == shape.engine_of(thread, engine)
                    && warp
                        .ordering
                        .as_ref()
                        .is_some_and(|o| earlier.time <= o[lane].engines[engine as usize].done)
            };
            earlier.agent == thread
                || earlier.time <= known.near.time_of(earlier.agent)
                || waited_for(Engine::Copy)
                || waited_for(Engine::Store)
        };
        let (stamp, before_barrier) =
            (self.stamp(agent), self.before_barrier(request.lanes.first()));
        let target = &mut self.run.state.regions[region];
        let visit = Visit {
            offsets,
            lanes: request.lanes,
            size: request.bytes(),
            region_bytes: target.bytes.len(),
            class: request.class,
            stamp: format.pack(stamp),
            step: step * format.agent_unit(),
            format,
            by_threads: request.mover == Mover::Threads,
            room: match target.memory {
                _ if !self.run.fine_ordering => 0,
                Memory::Shared => 1 << 20,
                _ => (1 << 16) + target.bytes.len() / 16,
            },
        };
        let through_proxy =
            step == 0 && request.action == Action::Read && target.memory == Memory::Shared;
        let conflicts = if self.run.fine_ordering {
            target.shadow.visit(&visit, is_known)
        } else {
            target.shadow.visit(&visit, |_, earlier| before_barrier(earlier))
        };
        for conflict in &conflicts {
            let later = Stamp { agent: agent + step as u32 * conflict.lane as u32, ..stamp };
            self.report_race(region, request, conflict, later, false);
        }
        if through_proxy && conflicts.is_empty() {
            self.check_proxy_fence(region, &visit, request, stamp);
        }
    }

    /// An engine sees a thread's store only after a proxy fence, by the writer or by the issuer.
    fn check_proxy_fence(&mut self, region: usize, visit: &Visit, request: &Request, later: Stamp) {
        let fenced_at =
            |thread: u32| self.cluster.proxy_fences.get(thread as usize).copied().unwrap_or(0);
        let by_issuer = fenced_at(self.warp.first_agent() + request.issuer(0) as u32);
        let unfenced = self.run.state.regions[region].shadow.last_writes(visit).find(|write| {
            let Stamp { agent, time, .. } = write.earlier;
            agent < self.run.shape.lanes_per_cluster() && time > fenced_at(agent).max(by_issuer)
        });
        if let Some(write) = unfenced {
            self.report_race(region, request, &write, later, true);
        }
    }
}
