//! Happens-before: for each other thread, up to what time its accesses are ordered before ours.
//!
//! That is a vector clock, which in plain form has an entry for each of a million threads. Two
//! things keep it small. Threads synchronise in runs, a warp or a block at a time, so it stores
//! only where the time changes. And what is known of other clusters is a tree whose unchanged
//! branches are shared, so passing it through an atomic copies next to nothing.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

/// Counted within a cluster, from 1. It moves on whenever a thread publishes what it has done.
pub type Time = u64;

/// A time for each agent of one cluster. Each step holds from its agent up to the next step's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps(SmallVec<[(u32, Time); 4]>);

impl Steps {
    pub fn over(agents: Range<u32>, time: Time) -> Self {
        Self(SmallVec::from_slice(&[(agents.start, time), (agents.end, 0)]))
    }

    /// For 32 agents in a row.
    pub fn of_lanes(first: u32, time: impl Fn(usize) -> Time) -> Self {
        let mut steps = Self::default();
        (0..32).for_each(|lane| steps.push(first + lane as u32, time(lane)));
        steps.push(first + 32, 0);
        steps
    }

    fn push(&mut self, agent: u32, time: Time) {
        if time != self.0.last().map_or(0, |step| step.1) {
            self.0.push((agent, time));
        }
    }

    #[inline]
    pub fn time_of(&self, agent: u32) -> Time {
        let after = self.0.partition_point(|step| step.0 <= agent);
        self.0[..after].last().map_or(0, |step| step.1)
    }

    /// The agents around one that have its time, and that time.
    pub fn run_of(&self, agent: u32) -> Option<(Range<u32>, Time)> {
        let after = self.0.partition_point(|step| step.0 <= agent);
        let (&(start, time), &(end, _)) = (self.0[..after].last()?, self.0.get(after)?);
        Some((start..end, time))
    }

    /// Whether all these agents have at least this time.
    pub fn covers(&self, mut agents: Range<u32>, time: Time) -> bool {
        while !agents.is_empty() {
            let Some((run, _)) = self.run_of(agents.start).filter(|run| run.1 >= time) else {
                return false;
            };
            agents.start = run.end;
        }
        true
    }

    /// Whether it has one time, for all of the other's agents, and no earlier than theirs.
    fn is_one_run_over(&self, other: &Self) -> bool {
        let [(start, time), (end, _)] = self.0[..] else { return false };
        other.0.iter().all(|step| (start..=end).contains(&step.0) && step.1 <= time)
    }

    /// Takes the later time for each agent.
    pub fn join(&mut self, other: &Self) {
        if other.0.is_empty() || self == other {
            return;
        } else if self.0.is_empty() || other.is_one_run_over(self) {
            self.0.clear();
            return other.0.iter().for_each(|&step| self.0.push(step));
        }
        let room = SmallVec::with_capacity(self.0.len() + other.0.len());
        let own = std::mem::replace(&mut self.0, room);
        let (mut ours, mut theirs, mut times) = (&own[..], &other.0[..], [0; 2]);
        while !(ours.is_empty() && theirs.is_empty()) {
            let start = |steps: &[(u32, Time)]| steps.first().map_or(u32::MAX, |step| step.0);
            let agent = start(ours).min(start(theirs));
            if start(ours) == agent {
                (times[0], ours) = (ours[0].1, &ours[1..]);
            }
            if start(theirs) == agent {
                (times[1], theirs) = (theirs[0].1, &theirs[1..]);
            }
            self.push(agent, times[0].max(times[1]));
        }
    }
}

/// Steps for any number of clusters. It never changes, so copies of it share their nodes.
#[derive(Clone, Default)]
pub struct Tree(Option<Arc<Node>>);

#[derive(Default)]
struct Node {
    /// For the cluster whose number is spelt by the way to this node.
    steps: Steps,
    children: [Tree; 4],
}

impl Tree {
    pub fn single(cluster: u64, steps: Steps) -> Self {
        let mut node = Node::default();
        match cluster.checked_sub(1) {
            None => node.steps = steps,
            Some(rest) => node.children[rest as usize % 4] = Self::single(rest / 4, steps),
        }
        Self(Some(Arc::new(node)))
    }

    pub fn get(&self, cluster: u64) -> Option<&Steps> {
        let node = self.0.as_ref()?;
        match cluster.checked_sub(1) {
            None => Some(&node.steps),
            Some(rest) => node.children[rest as usize % 4].get(rest / 4),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn time_of(&self, cluster: u64, agent: u32) -> Time {
        self.get(cluster).map_or(0, |steps| steps.time_of(agent))
    }

    #[inline(always)]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.joined(other);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn joined(&self, other: &Self) -> Self {
        let (Some(ours), Some(theirs)) = (&self.0, &other.0) else {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        };
        if self.is(other) {
            return self.clone();
        }
        let mut steps = ours.steps.clone();
        steps.join(&theirs.steps);
        let children: [Self; 4] =
            std::array::from_fn(|i| ours.children[i].joined(&theirs.children[i]));
        // Reusing a node that says the same lets later joins stop at it.
        let same = |node: &&Arc<Node>| {
            node.steps == steps && (0..4).all(|i| node.children[i].is(&children[i]))
        };
        let reused = [theirs, ours].into_iter().find(same).cloned();
        Self(Some(reused.unwrap_or_else(|| Arc::new(Node { steps, children }))))
    }
}

/// What is known at some place within a cluster.
#[derive(Clone, Default)]
pub struct Clock {
    pub near: Steps,
    pub far: Tree,
    // The rest is half way through a flag. It passes through barriers, but orders nothing yet.
    /// For each scope, what a fence has made ready for the next strong write to release.
    pub fenced: [Tree; 3],
    /// For each scope, what relaxed reads have found, for the next fence to acquire.
    pub seen: [Tree; 3],
    /// What of that was found by reads that state no ordering, whose authors often rely on it.
    pub presumed: Tree,
    /// What flags would have handed over, if every fence had reached the whole device.
    pub meant: Tree,
}

impl Clock {
    /// Knows of some agents of its own cluster, and nothing else.
    pub fn of(near: Steps) -> Self {
        Self { near, ..Self::default() }
    }

    pub fn join(&mut self, other: &Self) {
        self.near.join(&other.near);
        self.far.join(&other.far);
        self.presumed.join(&other.presumed);
        self.meant.join(&other.meant);
        for scope in 0..3 {
            self.fenced[scope].join(&other.fenced[scope]);
            self.seen[scope].join(&other.seen[scope]);
        }
    }

    /// In the form that any cluster can read.
    pub fn exported(self, cluster: u64) -> Tree {
        self.far.joined(&self.presumed).joined(&Tree::single(cluster, self.near))
    }

    pub fn imported(tree: &Tree, cluster: u64) -> Self {
        Self { far: tree.clone(), ..Self::of(tree.get(cluster).cloned().unwrap_or_default()) }
    }
}

#[cfg(test)]
mod tests;
