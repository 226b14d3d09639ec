//! The bytes that are touched by work which the host has not waited for.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use warplab_sim::Action;

use super::reporter::Site;
use super::streams::{Moment, Streams};

/// For each allocation. Older accesses are forgotten, which bounds the cost of a call.
const MOST_ACCESSES: usize = 1024;

/// A launch, a copy or a memset.
pub struct Work {
    pub moment: Moment,
    /// Such as "`add` on the default stream".
    pub name: String,
    pub site: Arc<Site>,
}

pub struct Access {
    pub work: Arc<Work>,
    pub action: Action,
    /// Of bytes within the allocation, in order and apart.
    pub ranges: Vec<Range<usize>>,
}

impl Access {
    /// The first byte on which the order of the two matters.
    pub fn clash(&self, action: Action, ranges: &[Range<usize>]) -> Option<usize> {
        if self.action == action && action != Action::Write {
            return None;
        }
        ranges.iter().find_map(|range| {
            let next = self.ranges.get(self.ranges.partition_point(|it| it.end <= range.start))?;
            (next.start < range.end).then(|| next.start.max(range.start))
        })
    }
}

/// By the allocation's address.
#[derive(Default)]
pub struct Pending(HashMap<u64, VecDeque<Access>>);

impl Pending {
    /// The latest first.
    pub fn of(&self, allocation: u64) -> impl Iterator<Item = &Access> {
        self.0.get(&allocation).into_iter().flatten()
    }

    pub fn add(&mut self, allocation: u64, new: Access) {
        let accesses = self.0.entry(allocation).or_default();
        // Whatever is unordered with the old one is unordered with its repetition too.
        accesses.retain(|old| {
            (old.work.moment.stream, old.action, &old.ranges)
                != (new.work.moment.stream, new.action, &new.ranges)
        });
        accesses.truncate(MOST_ACCESSES);
        accesses.push_front(new);
    }

    pub fn forget(&mut self, allocation: u64) {
        self.0.remove(&allocation);
    }

    /// Drops what the host has waited for, and returns the allocations that had any.
    pub fn settle(&mut self, streams: &Streams) -> Vec<u64> {
        let mut changed = Vec::new();
        self.0.retain(|&allocation, accesses| {
            let before = accesses.len();
            accesses.retain(|access| !streams.is_done(access.work.moment));
            changed.extend((accesses.len() < before).then_some(allocation));
            !accesses.is_empty()
        });
        changed
    }
}
