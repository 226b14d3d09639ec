//! Accesses to a shared array that its history has not been told of yet.
//!
//! Most kernels fill a tile, meet at a barrier, read it many times, and meet again. After each
//! barrier the whole block knows of all that came before, so none of it can ever race. Recording it
//! cell by cell would be wasted. It waits here instead, and the next barrier drops it.
//!
//! Until then, an access may wait if it is clear of its rivals. That is seen in ever dearer ways:
//! no rival has come near it, or only threads that it follows have had its cells. If neither holds, all that waits
//! is recorded, in its order, and the history decides.

mod granules;
mod owners;

use std::ops::Range;

use granules::Granules;
use owners::{Claimant, Owners};

use super::clock::Time;
use super::epoch::Epoch;
use super::history::{History, Sweep, Visitors};
use super::ordering::{Knowledge, Order};
use crate::deltas::DeltasId;
use crate::kernel::instruction::Pc;
use crate::lanes::Lanes;
use crate::memory::{Class, Pattern, Region, Spread};
use crate::rows::{self, Words};

/// It is recorded when it has this many, which bounds its memory.
const LONGEST: usize = 1 << 14;

#[derive(Default)]
pub struct Backlog {
    /// The time of the barrier that all of this has come after.
    since: Time,
    waiting: Vec<Waiting>,
    /// The offsets of those that are scattered, each from its lowest.
    offsets: Vec<Words>,
    /// Where some of them are, by their deltas. Zeros stand for none.
    known_offsets: [(DeltasId, u32); 8],
    /// For each class, the granules that threads have come near since the barrier, recorded or not.
    /// Writes are there at once. Of the others, only a rival needs to know: so many are.
    near: [Granules; 4],
    counted: usize,
    /// A bit for each class that is waiting or near any, and for each that may be anywhere.
    classes: u8,
    anywhere: u8,
    stage: Stage,
    owners: Owners,
    /// Engines' writes, which a barrier settles only once someone has waited for them.
    deliveries: Vec<Delivery>,
    delivered: Granules,
    /// The barrier that those were last held against.
    reviewed: Time,
    /// A bit for each class of engines' accesses that it has lost track of.
    untracked: u8,
}

/// How accesses are told apart, from one barrier to the next.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Granules,
    Owners,
    /// Some are in the history, of which the owners know nothing.
    History,
}

#[derive(Clone, Copy)]
struct Waiting {
    time: Time,
    /// When its warp had last synchronised.
    synced: Time,
    site: Pc,
    /// That of lane 0.
    agent: u32,
    ends: [u32; 2],
    lanes: Lanes,
    /// Where its own are, if it is scattered.
    offsets: u32,
    size: u8,
    pattern: Pattern,
    class: Class,
}

struct Delivery {
    bytes: Range<usize>,
    agents: Range<u32>,
    time: Time,
}

impl Waiting {
    #[inline(always)]
    fn claimant(&self, since: Time) -> Claimant {
        Claimant { agent: self.agent, synced_after: self.synced.saturating_sub(since) }
    }

    fn spread<'a>(&self, offsets: &[Words], room: &'a mut Words) -> Spread<'a> {
        let Self { ends, lanes, size, pattern, .. } = *self;
        if pattern == Pattern::Scattered {
            *room = offsets[self.offsets as usize].map(|offset| offset + ends[0]);
        }
        let (size, octets) = (size.into(), pattern);
        Spread { lanes, size, ends, pattern, octets, deltas: None, scattered: room }
    }
}

impl Backlog {
    /// Comes before each access, with the time of the block's last barrier.
    #[inline(always)]
    pub fn settle(&mut self, settled: Time) {
        if self.since != settled {
            self.drop_all(settled);
        }
    }

    #[inline(never)]
    fn drop_all(&mut self, settled: Time) {
        self.waiting.clear();
        self.forget_offsets();
        self.near.iter_mut().for_each(Granules::clear);
        (self.since, self.counted, self.stage) = (settled, 0, Stage::Granules);
        self.anywhere = self.untracked;
        self.classes =
            self.untracked | if self.deliveries.is_empty() { 0 } else { Class::Write.bit() };
    }

    /// Drops the engines' writes that the block's last barrier has told all of. This lane knows no more than that.
    #[inline(always)]
    pub fn review(&mut self, knowledge: &Knowledge, lane: usize) {
        if self.reviewed != self.since {
            self.reviewed = self.since;
            if !self.deliveries.is_empty() {
                self.drop_deliveries(knowledge, lane);
            }
        }
    }

    #[inline(never)]
    fn drop_deliveries(&mut self, knowledge: &Knowledge, lane: usize) {
        let known = &knowledge.clock(lane).near;
        self.deliveries.retain(|it| !known.covers(it.agents.clone(), it.time));
        self.delivered.clear();
        self.deliveries.iter().for_each(|it| self.delivered.insert(it.bytes.clone()));
    }

    /// What a thread knows of an engine's reads is its own affair, and would be lost in the wait.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.waiting.len() < LONGEST && self.untracked & Class::Read.bit() == 0
    }

    /// Whether an access of a class, that not everyone knows of, may have touched these bytes.
    #[inline(always)]
    pub fn may_have(&mut self, class: Class, bytes: Range<usize>) -> bool {
        if self.classes & class.bit() == 0 {
            return false;
        } else if class != Class::Write || self.stage == Stage::Owners {
            self.count();
        }
        self.anywhere & class.bit() != 0
            || self.near[class as usize].any_in(bytes.clone())
            || class == Class::Write && self.delivered.any_in(bytes)
    }

    #[inline(never)]
    fn count(&mut self) {
        for Waiting { ends, class, .. } in &self.waiting[self.counted..] {
            self.near[*class as usize].insert(ends[0] as usize..ends[1] as usize);
        }
        self.counted = self.waiting.len();
    }

    /// Has a thread's access wait, if it is clear of its rivals. `shift` is that of the history's cells.
    #[inline(always)]
    pub fn try_push(
        &mut self,
        order: &Order,
        region: &Region,
        spread: &Spread,
        class: Class,
        shift: u32,
    ) -> bool {
        let is_among_reads = class == Class::Read && self.classes & !Class::Read.bit() == 0;
        if self.stage != Stage::Owners && !is_among_reads {
            let (hull, mut is_near) = (spread.hull(), class == Class::Write && !spread.rises());
            for &rival in class.rivals() {
                is_near = is_near || self.may_have(rival, hull.clone());
            }
            if !is_near && class == Class::Write {
                self.near[class as usize].insert(hull);
            } else if is_near && !self.find_owners(region, shift) {
                return false;
            }
        }
        if self.stage == Stage::Owners {
            let synced_after = order.knowledge.synced.saturating_sub(self.since);
            let by = Claimant { agent: order.at.ids.agent(0), synced_after };
            if !self.owners.claim(spread, class, by, shift) {
                return false;
            }
        }
        self.push(order, spread, class);
        true
    }

    /// Says whether all that has come since the barrier is waiting, and is plain and apart.
    #[inline(never)]
    fn find_owners(&mut self, region: &Region, shift: u32) -> bool {
        let is_plain = self.classes & !(Class::Read.bit() | Class::Write.bit()) == 0;
        if self.stage == Stage::History
            || !is_plain
            || self.untracked != 0
            || !self.deliveries.is_empty()
        {
            return false;
        }
        self.stage = Stage::Owners;
        self.owners.reset(region.bytes.len(), shift);
        self.waiting.iter().all(|it| {
            self.owners.claim(
                &it.spread(&self.offsets, &mut [0; 32]),
                it.class,
                it.claimant(self.since),
                shift,
            )
        })
    }

    /// A read or an atomic has to be by threads that know no more than barriers have told them.
    #[inline(always)]
    pub fn push(&mut self, order: &Order, spread: &Spread, class: Class) {
        let (Spread { ends, lanes, pattern, .. }, size) = (*spread, spread.size as u8);
        let offsets = if pattern == Pattern::Scattered { self.keep_offsets(spread) } else { 0 };
        self.waiting.push(Waiting {
            time: order.timeline.now,
            synced: order.knowledge.synced,
            site: order.at.site(),
            agent: order.at.ids.agent(0),
            ends,
            lanes,
            offsets,
            size,
            pattern,
            class,
        });
        self.classes |= class.bit();
    }

    #[inline(always)]
    fn keep_offsets(&mut self, spread: &Spread) -> u32 {
        let place = self.offsets.len() as u32;
        if let Some(deltas) = spread.deltas {
            let known = &mut self.known_offsets[usize::from(deltas) % 8];
            if known.0 == deltas {
                return known.1;
            }
            *known = (deltas, place);
        }
        self.offsets.push(rows::of(|lane| spread.scattered[lane] - spread.ends[0]));
        place
    }

    fn forget_offsets(&mut self) {
        self.offsets.clear();
        self.known_offsets = Default::default();
    }

    /// Whether the history has to hear of all that waits before it is asked about writes.
    pub fn may_hide_writes(&self, order: &Order) -> bool {
        self.stage == Stage::Owners || !order.at.grid.kernel.has_engines
    }

    /// For an access that goes straight into the history. Without its spread, it may be anywhere.
    pub fn note(&mut self, by: &Visitors, spread: Option<&Spread>) {
        (self.classes, self.stage) = (self.classes | by.class.bit(), Stage::History);
        match spread {
            Some(spread) if by.by_threads => self.near[by.class as usize].insert(spread.hull()),
            Some(spread) if by.class == Class::Write && self.deliveries.len() < LONGEST => {
                let Epoch { agent, time, .. } = by.format.unpack(by.epoch);
                let lanes = if by.step == 0 { Lanes::only(0) } else { spread.lanes };
                let agents = agent + lanes.first() as u32..agent + lanes.last() as u32 + 1;
                self.deliveries.push(Delivery { bytes: spread.hull(), agents, time });
                self.delivered.insert(spread.hull());
            }
            _ => {
                self.anywhere |= by.class.bit();
                self.untracked |= if by.by_threads { 0 } else { by.class.bit() };
            }
        }
    }

    /// Tells the history of all that waits. `like` has the room for its lists.
    pub fn record(
        &mut self,
        history: &mut History,
        order: &Order,
        region: &Region,
        like: &Visitors,
    ) {
        if self.waiting.is_empty() {
            return;
        }
        self.count();
        let (format, cluster) = (like.format, order.at.ids.cluster);
        for waiting @ Waiting { time, synced, site, agent, class, .. } in self.waiting.drain(..) {
            let (epoch, step) =
                (format.pack(Epoch { cluster, agent, time, site }), format.agent_unit());
            let by = Visitors { class, epoch, step, by_threads: true, ..*like };
            let of_warp = format.covering(Epoch { cluster, agent, time: synced, site }, 32);
            let knows = |_, earlier| of_warp.has(earlier);
            Sweep::new(
                history,
                (region, &waiting.spread(&self.offsets, &mut [0; 32])),
                by,
                order.settled(),
                (synced > self.since).then_some(&knows as _),
            )
            .record(history);
        }
        self.forget_offsets();
        (self.counted, self.stage) = (0, Stage::History);
    }
}
