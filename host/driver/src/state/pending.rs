//! The bytes that are touched by work which the host has not waited for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use warplab_sim::Action;

use super::Handle;
use super::reporter::Site;
use super::streams::{Moment, Streams};

#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    /// One that fences the system, or sets a flag in the host's memory, may be talking to the host.
    Kernel {
        talks_to_host: bool,
    },
    /// Stream-ordered. It counts as a write of all the bytes.
    Allocation,
    Other,
}

/// An operation that the simulator has done, and that a GPU might still be doing.
pub struct Work {
    pub moment: Moment,
    /// Such as "`add` on the default stream".
    pub name: String,
    pub nature: Nature,
    pub site: Arc<Site>,
}

pub struct Access {
    pub work: Arc<Work>,
    pub action: Action,
    /// Of bytes within the allocation: at least one, in order and apart.
    pub ranges: Vec<Range<usize>>,
}

/// From the first of some ranges to the last.
pub fn span(ranges: &[Range<usize>]) -> Range<usize> {
    ranges.first().zip(ranges.last()).map_or(0..0, |(first, last)| first.start..last.end)
}

impl Access {
    pub fn verb(&self) -> &'static str {
        if self.work.nature == Nature::Allocation { "allocates" } else { self.action.verb() }
    }

    /// The first byte on which the order of the two matters.
    pub fn clash(&self, action: Action, ranges: &[Range<usize>]) -> Option<usize> {
        let (ours, theirs) = (span(&self.ranges), span(ranges));
        let do_commute = self.action == action && action != Action::Write;
        if do_commute || ours.end <= theirs.start || theirs.end <= ours.start {
            return None;
        }
        ranges.iter().find_map(|range| {
            let next = self.ranges.get(self.ranges.partition_point(|it| it.end <= range.start))?;
            (next.start < range.end).then(|| next.start.max(range.start))
        })
    }
}

/// What is kept to hold the host's own loads and stores against them.
#[derive(Default)]
pub struct Watch {
    /// Bytes of an allocation whose page is open for one instruction.
    pub stepping: Vec<(u64, usize)>,
    /// How often that was done since the host last waited.
    pub steps: u32,
    /// Copies of the bytes that cannot be closed off, by the allocation and their offset in it.
    pub edges: BTreeMap<(u64, usize), Vec<u8>>,
}

/// What one stream has done to one allocation.
#[derive(Default)]
struct Trail {
    /// By a number that grows with time.
    accesses: BTreeMap<u64, Access>,
    /// The number of the latest with each span.
    latest: HashMap<(Action, Range<usize>), u64>,
}

#[derive(Default)]
pub struct Pending {
    /// By the allocation's address, and the stream.
    trails: HashMap<u64, BTreeMap<Handle, Trail>>,
    added: u64,
}

impl Pending {
    pub fn of(&self, allocation: u64) -> impl Iterator<Item = &Access> {
        self.since(allocation, |_| false)
    }

    /// Those that are not past, each stream's latest first. The rest cost nothing, however many.
    pub fn since(
        &self,
        allocation: u64,
        is_past: impl Fn(Moment) -> bool + Copy,
    ) -> impl Iterator<Item = &Access> {
        let trails = self.trails.get(&allocation).into_iter().flat_map(BTreeMap::values);
        trails.flat_map(move |trail| {
            trail.accesses.values().rev().take_while(move |it| !is_past(it.work.moment))
        })
    }

    pub fn add(&mut self, allocation: u64, new: Access) {
        let trails = self.trails.entry(allocation).or_default();
        let Trail { accesses, latest } = trails.entry(new.work.moment.stream).or_default();
        self.added += 1;
        // Whatever is unordered with the old one is unordered with its repetition too.
        if let Some(old) = latest.insert((new.action, span(&new.ranges)), self.added)
            && accesses.get(&old).is_some_and(|old| old.ranges == new.ranges)
        {
            accesses.remove(&old);
        }
        accesses.insert(self.added, new);
    }

    pub fn forget(&mut self, allocation: u64) {
        self.trails.remove(&allocation);
    }

    /// Drops what the host has waited for, and returns the allocations that had any.
    pub fn settle(&mut self, streams: &Streams) -> Vec<u64> {
        let mut changed = Vec::new();
        self.trails.retain(|&allocation, trails| {
            trails.retain(|_, Trail { accesses, .. }| {
                while let Some(oldest) = accesses.first_entry()
                    && streams.is_done(oldest.get().work.moment)
                {
                    oldest.remove();
                    changed.push(allocation);
                }
                !accesses.is_empty()
            });
            !trails.is_empty()
        });
        changed.dedup();
        changed
    }
}
