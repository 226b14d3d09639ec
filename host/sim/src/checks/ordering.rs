//! How threads come to know of each other's accesses.
//!
//! A release adds what a thread has done and knows to a barrier or a [flag](super::flags). An
//! acquire adds what that holds to what the thread knows.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use warplab_ptx::launch::MAX_LARGE_CLUSTER_BLOCKS;

use super::clock::{Clock, Steps, Time, Tree};
use super::epoch::{Cover, Epoch, EpochFormat};
use crate::kernel::instruction::{Engine, MbarrierOp, Op, Ordering, Pc, Restriction, Scope};
use crate::lanes::Lanes;
use crate::memory::Mover;
use crate::report::Memory;
use crate::rows::Row;
use crate::threads::At;

/// Those that work for a single thread. A `wgmma` is known through its warpgroup's barrier.
const OWN_ENGINES: [Engine; 3] = [Engine::Copy, Engine::Store, Engine::Delivery];

/// A cluster's time.
pub struct Timeline {
    pub now: Time,
    pub epochs: EpochFormat,
    /// For each block, the time up to which all its threads know of each other: that of the last
    /// barrier at which all waited.
    pub settled: [Time; MAX_LARGE_CLUSTER_BLOCKS],
    /// When each thread last ran `fence.proxy.async`, for shared and for global memory. Empty until
    /// one does.
    proxy_fences: Vec<[Time; 2]>,
}

impl Timeline {
    pub fn new(epochs: EpochFormat) -> Self {
        Self { now: 1, epochs, settled: [0; _], proxy_fences: Vec::new() }
    }

    /// Returns the time of the accesses so far, and gives those that follow a later one.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now - 1
    }

    pub fn last_proxy_fence(&self, thread: u32, memory: Memory) -> Time {
        let fences = self.proxy_fences.get(thread as usize);
        fences.map_or(0, |times| times[usize::from(memory != Memory::Shared)])
    }
}

/// What a warp's threads know.
#[derive(Default)]
pub struct Knowledge {
    /// What happens before each thread's next access, besides its own accesses. Lanes that know
    /// the same share one clock, so the work is done once for each group of them.
    clocks: Vec<(Lanes, Rc<Clock>)>,
    /// The lanes that have acquired anything since their block's last settling barrier, but for
    /// what the whole warp had done by the time `synced`.
    know_more: Lanes,
    pub synced: Time,
    /// Most kernels need none of this, so it is made on first use.
    dealings: Option<Box<[Dealings; 32]>>,
    /// For each atomic load, the address that each lane last gave it.
    loaded: Vec<(Pc, Row)>,
    /// Whether the warp has run a `wgmma.fence`.
    pub tensor_ready: bool,
}

/// One thread's, with fences and with the engines that work for it.
#[derive(Clone, Default)]
struct Dealings {
    /// For each scope, what it knew at its last releasing fence, and when that was.
    fenced: [Option<(Rc<Clock>, Time)>; 3],
    engines: [Groups; Engine::ALL.len()],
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
    /// `nothing` is an empty clock.
    pub fn forget(&mut self, nothing: &Rc<Clock>) {
        self.clocks.clear();
        self.clocks.push((Lanes::ALL, nothing.clone()));
        (self.dealings, self.tensor_ready, self.know_more) = (None, false, Lanes::NONE);
        self.synced = 0;
        self.loaded.clear();
    }

    /// Whether these lanes' clock has only what barriers of the whole block or the whole warp gave.
    #[inline(always)]
    pub fn is_only_of_barriers(&self, lanes: Lanes) -> bool {
        !(self.know_more & lanes).any()
    }

    /// Whether they also have had no dealings with fences or engines.
    #[inline(always)]
    pub fn has_only_its_clock(&self, lanes: Lanes) -> bool {
        self.is_only_of_barriers(lanes) && self.dealings.is_none()
    }

    #[inline]
    pub fn clock(&self, lane: usize) -> &Rc<Clock> {
        &self.clocks.iter().find(|(lanes, _)| lanes.has(lane)).expect("each lane has one").1
    }

    /// Acquires a clock that already holds all that these lanes know, so there is nothing to join.
    #[inline]
    pub fn adopt(&mut self, lanes: Lanes, clock: &Rc<Clock>) {
        self.know_more |= lanes;
        if let ([(_, known)], Lanes::ALL) = (&mut self.clocks[..], lanes) {
            return *known = clock.clone();
        }
        let mut all = lanes;
        self.clocks.retain_mut(|(group, known)| {
            all |= if Rc::ptr_eq(known, clock) { *group } else { Lanes::NONE };
            *group -= all;
            group.any()
        });
        self.clocks.push((all, clock.clone()));
    }

    /// The same for the clock of a barrier at which the whole block has waited.
    #[inline]
    pub fn adopt_settled(&mut self, lanes: Lanes, clock: &Rc<Clock>) {
        self.adopt(lanes, clock);
        self.know_more -= lanes;
    }

    /// Of these lanes, each group that has one clock.
    fn groups_of(&self, lanes: Lanes) -> impl Iterator<Item = (Lanes, &Rc<Clock>)> {
        self.clocks
            .iter()
            .map(move |(group, clock)| (*group & lanes, clock))
            .filter(|it| it.0.any())
    }

    pub fn note_load(&mut self, site: Pc, lanes: Lanes, addresses: &Row) {
        let position = self.loaded.iter().position(|(at, _)| *at == site).unwrap_or_else(|| {
            self.loaded.push((site, [0; 32]));
            self.loaded.len() - 1
        });
        lanes.iter().for_each(|lane| self.loaded[position].1[lane] = addresses[lane]);
    }

    pub fn has_loaded(&self, lane: usize, address: u64) -> bool {
        self.loaded.iter().any(|(_, addresses)| addresses[lane] == address)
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
    #[inline(always)]
    pub fn reborrow(&mut self) -> Order<'_> {
        Order { at: self.at, knowledge: self.knowledge, timeline: self.timeline }
    }

    /// For an access that an agent makes now.
    #[inline]
    pub fn epoch(&self, agent: u32) -> Epoch {
        Epoch { cluster: self.at.ids.cluster, agent, time: self.timeline.now, site: self.at.site() }
    }

    #[inline(always)]
    pub fn packed_epoch(&self, agent: u32) -> u64 {
        self.timeline.epochs.pack(self.epoch(agent))
    }

    /// Whether an earlier access happens before what a lane does now.
    #[inline]
    pub fn knows(&self, lane: usize, earlier: Epoch) -> bool {
        let (known, thread) = (self.knowledge.clock(lane), self.at.ids.agent(lane));
        if earlier.cluster != self.at.ids.cluster {
            return earlier.time <= known.far.time_of(earlier.cluster, earlier.agent);
        }
        let waited_for = |engine: Engine| {
            earlier.agent == self.at.grid.shape.engine_of(thread, engine)
                && earlier.time <= self.knowledge.waited_for(lane, engine)
        };
        earlier.agent == thread
            || earlier.time <= known.near.time_of(earlier.agent)
            || OWN_ENGINES.into_iter().any(waited_for)
    }

    /// Whether it does so through a restricted fence, given that it was to shared memory.
    pub fn knows_in_shared(&self, lane: usize, earlier: Epoch) -> bool {
        let far = &self.knowledge.clock(lane).far;
        let covers = |part| earlier.time <= far.time_of(self.key_of(part), earlier.agent);
        let op = &self.at.grid.program.code[earlier.site as usize].op;
        covers(Restriction::Shared)
            || matches!(op, Op::Mbarrier(MbarrierOp::Init)) && covers(Restriction::MbarrierInit)
    }

    /// What a restricted fence orders is filed under a cluster's number that the launch lacks. So
    /// it is handed on like all else, and only `knows_in_shared` finds it.
    fn key_of(&self, part: Restriction) -> u64 {
        self.at.grid.shape.clusters * (1 + part as u64) + self.at.ids.cluster
    }

    pub fn would_know_with_wider_fences(&self, lane: usize, earlier: Epoch) -> bool {
        earlier.time <= self.knowledge.clock(lane).meant.time_of(earlier.cluster, earlier.agent)
    }

    /// Whether a lane's latest fence had a narrower scope than this.
    pub fn fenced_short_of(&self, lane: usize, scope: Scope) -> bool {
        let Some(dealings) = &self.knowledge.dealings else { return false };
        let time = |scope: Scope| dealings[lane].fenced[scope as usize].as_ref().map(|it| it.1);
        time(scope) < time(Scope::Block)
    }

    /// Whether an earlier access would be known, had the reader of a flag run a fence.
    pub fn presumes(&self, lane: usize, earlier: Epoch) -> bool {
        earlier.time <= self.knowledge.clock(lane).presumed.time_of(earlier.cluster, earlier.agent)
    }

    /// What the block did before its last barrier. While only whole blocks synchronise, that is all
    /// that a lane knows.
    #[inline(always)]
    pub fn settled(&self) -> Cover {
        let (ids, lanes) = (self.at.ids, 32 * self.at.grid.shape.warps_per_block as u32);
        let (agent, time) = (ids.rank as u32 * lanes, self.timeline.settled[ids.rank]);
        self.timeline.epochs.covering(Epoch { cluster: ids.cluster, agent, time, site: 0 }, lanes)
    }

    /// Tells whether an access to this memory, by its packed epoch, happens before a lane's part of
    /// one. The cells of a warp's access mostly have a few neighbours' epochs, so it remembers the
    /// last run of agents that all these lanes know of.
    pub fn knowing(
        &self,
        lanes: Lanes,
        mover: Mover,
        memory: Memory,
    ) -> impl Fn(usize, u64) -> bool {
        let (format, known) = (self.timeline.epochs, Cell::new(self.settled()));
        let issuer = if let Mover::Engine { issuer, .. } = mover { Some(issuer) } else { None };
        let mut groups = self.knowledge.groups_of(issuer.map_or(lanes, Lanes::only));
        let common = groups.next().filter(|_| groups.next().is_none());
        // An engine's pieces all ask for one thread, and mostly about the same few accesses.
        let answers = [const { Cell::new((0, true)) }; 8];
        move |lane, word| {
            if known.get().has(word) {
                return true;
            }
            let (lane, earlier) = (issuer.unwrap_or(lane), format.unpack(word));
            let answer = &answers[earlier.agent as usize / 32 % answers.len()];
            if issuer.is_some() && answer.get().0 == word {
                return answer.get().1;
            }
            let run = common.and_then(|(_, clock)| clock.near.run_of(earlier.agent));
            if let Some((agents, time)) = run.filter(|it| earlier.time <= it.1)
                && earlier.cluster == self.at.ids.cluster
            {
                known.set(
                    format.covering(
                        Epoch { agent: agents.start, time, ..earlier },
                        agents.len() as u32,
                    ),
                );
                return true;
            }
            let knows = self.knows(lane, earlier)
                || memory == Memory::Shared && self.knows_in_shared(lane, earlier);
            answer.set((word, knows));
            knows
        }
    }

    /// If these lanes have nothing to release but their own accesses and their clock, that clock.
    pub fn plain_clock(&self, lanes: Lanes) -> Option<&Rc<Clock>> {
        self.knowledge.has_only_its_clock(lanes).then(|| self.knowledge.clock(lanes.first()))
    }

    /// All that these lanes have done and know.
    pub fn release(&mut self, lanes: Lanes) -> Clock {
        let (now, first) = (self.timeline.tick(), self.at.ids.agent(0));
        let mut clock = Clock::of(match lanes.are_neighbours() {
            true => Steps::over(first + lanes.first() as u32..first + lanes.last() as u32 + 1, now),
            false => Steps::of_lanes(first, |lane| if lanes.has(lane) { now } else { 0 }),
        });
        self.clocks_of(lanes).for_each(|known| clock.join(known));
        if self.knowledge.dealings.is_some() {
            clock.near.join(&self.waited_for_by(lanes));
            if self.at.grid.kernel.has_flags {
                self.scopes(Scope::Device)
                    .for_each(|scope| clock.fenced[scope as usize] = self.fenced(lanes, scope));
            }
        }
        clock
    }

    /// What a relaxed write by these lanes releases: all that came before a fence that they know of.
    pub fn fenced(&self, lanes: Lanes, scope: Scope) -> Tree {
        let mut all = Tree::default();
        self.clocks_of(lanes).for_each(|known| all.join(&known.fenced[scope as usize]));
        let Some(dealings) = &self.knowledge.dealings else { return all };
        let own = |lane: usize| dealings[lane].fenced[scope as usize].as_ref();
        let fencers = lanes.matching(|lane| own(lane).is_some());
        if fencers.any() {
            let time = |lane| own(lane).filter(|_| fencers.has(lane)).map_or(0, |&(_, time)| time);
            let mut clock = Clock::of(Steps::of_lanes(self.at.ids.agent(0), time));
            let groups = fencers.grouped_by(|lane| own(lane).map(|(known, _)| Rc::as_ptr(known)));
            groups.filter_map(|group| own(group.first())).for_each(|(known, _)| clock.join(known));
            all.join(&clock.exported(self.at.ids.cluster));
        }
        all
    }

    /// What an arrival at a barrier of this scope passes on.
    pub fn arrival(&mut self, lanes: Lanes, scope: Scope, relaxed: bool) -> Clock {
        match relaxed {
            true => Clock::imported(&self.fenced(lanes, scope), self.at.ids.cluster),
            false => self.release(lanes),
        }
    }

    /// Those up to this one. A cluster of one block is no scope of its own.
    pub fn scopes(&self, widest: Scope) -> impl Iterator<Item = Scope> + use<> {
        let has_clusters = self.at.grid.shape.blocks_per_cluster > 1;
        let all = [Scope::Block, Scope::Cluster, Scope::Device].into_iter();
        all.filter(move |&scope| scope <= widest && (scope != Scope::Cluster || has_clusters))
    }

    fn clocks_of(&self, lanes: Lanes) -> impl Iterator<Item = &Clock> {
        self.knowledge.groups_of(lanes).map(|(_, clock)| &**clock)
    }

    /// The work of their engines that these lanes have waited for.
    fn waited_for_by(&self, lanes: Lanes) -> Steps {
        let mut all = Steps::default();
        for engine in OWN_ENGINES {
            let done =
                |lane| if lanes.has(lane) { self.knowledge.waited_for(lane, engine) } else { 0 };
            let first = self.at.grid.shape.engine_of(self.at.ids.agent(0), engine);
            all.join(&Steps::of_lanes(first, done));
        }
        all
    }

    pub fn acquire(&mut self, mut lanes: Lanes, clock: &Clock) {
        while lanes.any() {
            let Some((group, known)) = self.knowledge.groups_of(lanes).next() else { break };
            let mut joined = clock.clone();
            joined.join(known);
            self.knowledge.adopt(group, &Rc::new(joined));
            lanes -= group;
        }
    }

    /// `bar.warp.sync`
    pub fn sync_lanes(&mut self, lanes: Lanes) {
        let is_plain = lanes == Lanes::ALL && self.knowledge.has_only_its_clock(lanes);
        if let (true, [(_, clock)]) = (is_plain, &mut self.knowledge.clocks[..]) {
            let (first, now) = (self.at.ids.agent(0), self.timeline.tick());
            Rc::make_mut(clock).near.join(&Steps::over(first..first + 32, now));
            self.knowledge.synced = now;
        } else {
            let clock = Rc::new(self.release(lanes));
            self.knowledge.adopt(lanes, &clock);
        }
    }

    pub fn fence(&mut self, lanes: Lanes, Ordering { scope, acquire, release, .. }: Ordering) {
        let (now, scopes) = (self.timeline.tick(), ..=scope as usize);
        let groups: Vec<_> = self.knowledge.groups_of(lanes).map(|it| it.0).collect();
        for group in groups.into_iter().filter(|_| acquire) {
            let mut seen = Tree::default();
            self.knowledge.clock(group.first()).seen[scopes].iter().for_each(|it| seen.join(it));
            if !seen.is_empty() {
                self.acquire(group, &Clock::imported(&seen, self.at.ids.cluster));
            }
        }
        for lane in lanes.iter().filter(|_| release) {
            if OWN_ENGINES.into_iter().any(|engine| self.knowledge.waited_for(lane, engine) > 0) {
                let lane = Lanes::only(lane);
                self.acquire(lane, &Clock::of(self.waited_for_by(lane)));
            }
            let fenced = Some((self.knowledge.clock(lane).clone(), now));
            self.knowledge.dealings(lane).fenced[scopes].fill(fenced);
        }
    }

    /// A fence that orders only some accesses, all of them to shared memory.
    pub fn restricted_fence(&mut self, lanes: Lanes, ordering: Ordering, part: Restriction) {
        let (now, key, scopes) =
            (self.timeline.tick(), self.key_of(part), ..=ordering.scope as usize);
        for lane in lanes.iter() {
            let (known, thread) = (self.knowledge.clock(lane), self.at.ids.agent(lane));
            let mut learnt = Clock::default();
            for seen in known.seen[scopes].iter().filter(|_| ordering.acquire) {
                for steps in [self.at.ids.cluster, key].into_iter().filter_map(|it| seen.get(it)) {
                    learnt.far.join(&Tree::single(key, steps.clone()));
                }
            }
            if ordering.release {
                let mut done = Steps::over(thread..thread + 1, now);
                done.join(&self.waited_for_by(Lanes::only(lane)));
                [&known.near].into_iter().chain(known.far.get(key)).for_each(|it| done.join(it));
                learnt.fenced[scopes].fill(Tree::single(key, done));
            }
            self.acquire(Lanes::only(lane), &learnt);
        }
    }

    /// For shared memory, global memory or both.
    pub fn proxy_fence(&mut self, lanes: Lanes, memories: [bool; 2]) {
        let (now, fences) = (self.timeline.tick(), &mut self.timeline.proxy_fences);
        fences.resize(self.at.grid.shape.lanes_per_cluster() as usize, [0; 2]);
        for lane in lanes.iter() {
            let times = &mut fences[self.at.ids.agent(lane) as usize];
            *times = [0, 1].map(|memory| if memories[memory] { now } else { times[memory] });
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
