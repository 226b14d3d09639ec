//! Decides which cluster starts, which warp runs next, and for how long.
//!
//! Without a seed everything goes in order of its number. One cluster runs at a time, its warps
//! taking turns, so a grid of any size needs the memory of one. More are started only when those
//! running seem to wait for them. With a seed a few run side by side, in an order that is drawn.
//! Nothing depends on the clock, so a run is the same every time.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;

use crate::lanes::Lanes;

/// After this many rounds of spinning in which nothing changed, more clusters are started.
const PATIENCE: u32 = 8;
/// A turn ends at the first loop to go round after this many instructions.
const TURN: u64 = 4096;
/// Under this seed, clusters and warps go in exactly the reverse order, which undoes any reliance
/// on one of them being first.
const REVERSING_SEED: u64 = 1;
/// Under the others, this many clusters run at once, so that their atomics interleave.
const SIDE_BY_SIDE: usize = 4;

/// What the warps did in one round.
#[derive(Default)]
pub struct Activity {
    /// A thread spun on global memory.
    pub spun: bool,
    /// A thread did what might end another's spinning.
    pub signalled: bool,
}

enum Order {
    Forward,
    Backward,
    Drawn,
}

pub struct Scheduler {
    order: Order,
    chance: Rng,
    /// How many clusters a GPU would run at once. A kernel that needs more hangs there too.
    capacity: usize,
    /// The next to start. They are drawn only from as many as a GPU holds, since a GPU does start
    /// a long grid from its beginning, and scans rely on that.
    queue: VecDeque<u64>,
    unqueued: std::ops::Range<u64>,
    stalled_rounds: u32,
    turn: u64,
}

impl Scheduler {
    pub fn new(seed: Option<u64>, clusters: u64, capacity: usize) -> Self {
        let order = match seed {
            None => Order::Forward,
            Some(REVERSING_SEED) => Order::Backward,
            Some(_) => Order::Drawn,
        };
        let (chance, queue) = (Rng::with_seed(seed.unwrap_or(0)), VecDeque::new());
        Self {
            order,
            chance,
            capacity,
            queue,
            unqueued: 0..clusters,
            stalled_rounds: 0,
            turn: TURN,
        }
    }

    /// Runs just these, one at a time.
    pub fn only(clusters: impl Iterator<Item = u64>) -> Self {
        Self { queue: BTreeSet::from_iter(clusters).into_iter().collect(), ..Self::new(None, 0, 1) }
    }

    /// Has the warps take turns at every pass of a loop, which is nearer to how a GPU runs them.
    pub fn in_lockstep(self) -> Self {
        Self { turn: 0, ..self }
    }

    #[inline]
    pub fn is_drawn(&self) -> bool {
        matches!(self.order, Order::Drawn)
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled_rounds >= PATIENCE
    }

    /// For when the running clusters are known to wait.
    pub fn stall(&mut self) {
        self.stalled_rounds = PATIENCE;
    }

    /// The numbers of the clusters to start before the next round.
    pub fn admit(&mut self, running: usize) -> Vec<u64> {
        let mut wanted = if self.is_drawn() { SIDE_BY_SIDE } else { 1 };
        if self.is_stalled() {
            (wanted, self.stalled_rounds) = (wanted.max(2 * running), 0);
        }
        (running..wanted.min(self.capacity)).map_while(|_| self.next_cluster()).collect()
    }

    fn next_cluster(&mut self) -> Option<u64> {
        if self.queue.is_empty() {
            let mut batch: Vec<u64> = self.unqueued.by_ref().take(self.capacity).collect();
            self.arrange_by(&mut batch, |&number| number);
            self.queue = batch.into();
        }
        self.queue.pop_front()
    }

    fn has_unstarted(&self) -> bool {
        !self.queue.is_empty() || !self.unqueued.is_empty()
    }

    pub fn can_admit(&self, running: usize) -> bool {
        running < self.capacity && self.has_unstarted()
    }

    /// Whether some clusters cannot start until one of those that are running ends.
    pub fn is_full(&self, running: usize) -> bool {
        running == self.capacity && self.has_unstarted()
    }

    /// Puts clusters or warps, which start in the order of their numbers, in that of their next turns.
    pub fn arrange_by<T>(&mut self, runners: &mut [T], number: impl Fn(&T) -> u64) {
        match self.order {
            Order::Forward => {}
            Order::Backward => runners.sort_by_key(|it| std::cmp::Reverse(number(it))),
            Order::Drawn => self.chance.shuffle(runners),
        }
    }

    /// In warp instructions.
    pub fn turn_length(&mut self) -> u64 {
        if self.is_drawn() { self.chance.u64(..=TURN) } else { self.turn }
    }

    /// Of the lanes that have come to an atomic or volatile access, those that are to wait for
    /// their warp's next turn. That lets other lanes, warps and blocks go first.
    #[inline]
    pub fn hold_back(&mut self, lanes: Lanes) -> Lanes {
        if !self.is_drawn() {
            return Lanes::NONE;
        }
        match self.chance.u8(..4) {
            0 => lanes,
            1 => lanes & Lanes(self.chance.u32(..)),
            _ => Lanes::NONE,
        }
    }

    pub fn end_round(&mut self, Activity { spun, signalled }: Activity) {
        self.stalled_rounds = if signalled { 0 } else { self.stalled_rounds + u32::from(spun) };
    }
}
