//! Decides which cluster starts, which warp runs next, and for how long.
//!
//! One cluster runs at a time, its warps taking turns, so a grid of any size needs the memory of
//! one. More are started only when those running seem to wait for them. Without a seed everything
//! goes in order of its number. Nothing depends on the clock, so a run is the same every time.

use fastrand::Rng;

/// After this many rounds of spinning in which nothing changed, more clusters are started.
const PATIENCE: u32 = 8;
/// A turn ends at the first loop to go round after this many instructions.
const TURN: u64 = 4096;
/// No count of clusters has a factor in common with it, so steps of it visit each of them once.
const LARGE_PRIME: u128 = (1 << 61) - 1;

/// What the warps did in one round.
#[derive(Default)]
pub struct Activity {
    /// A thread spun on global memory.
    pub spun: bool,
    /// A thread did what might end another's spinning.
    pub signalled: bool,
    /// A warp worked until its time was up.
    pub laboured: bool,
}

pub struct Scheduler {
    chance: Option<Rng>,
    clusters: u64,
    /// How many clusters a GPU would run at once. A kernel that needs more hangs there too.
    capacity: usize,
    started: u64,
    /// The n-th cluster to start is `first + n * step`, modulo their count.
    first: u64,
    step: u128,
    stalled_rounds: u32,
    turn: u64,
}

impl Scheduler {
    pub fn new(seed: Option<u64>, clusters: u64, capacity: usize) -> Self {
        let mut chance = seed.map(Rng::with_seed);
        let (first, step) = chance.as_mut().map_or((0, 1), |chance| {
            let step = LARGE_PRIME.pow(chance.u32(1..=2)) % u128::from(clusters);
            (chance.u64(..clusters), if chance.bool() { step } else { u128::from(clusters) - step })
        });
        Self { chance, clusters, capacity, started: 0, first, step, stalled_rounds: 0, turn: TURN }
    }

    /// Has the warps take turns at every pass of a loop, which is nearer to how a GPU runs them.
    pub fn in_lockstep(self) -> Self {
        Self { turn: 0, ..self }
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled_rounds >= PATIENCE
    }

    /// The numbers of the clusters to start before the next round.
    pub fn admit(&mut self, running: usize) -> Vec<u64> {
        if running > 0 && !self.is_stalled() {
            return Vec::new();
        }
        self.stalled_rounds = 0;
        let more = running.max(1).min(self.capacity - running) as u64;
        let turns = self.started..self.clusters.min(self.started + more);
        self.started = turns.end;
        let nth =
            |n| (u128::from(self.first) + u128::from(n) * self.step) % u128::from(self.clusters);
        turns.map(|n| nth(n) as u64).collect()
    }

    /// Whether some clusters cannot start until one of those that are running ends.
    pub fn is_full(&self, running: usize) -> bool {
        running == self.capacity && self.started < self.clusters
    }

    /// Puts a cluster's warps, or the running clusters, in the order of their next turns.
    pub fn arrange<T>(&mut self, runners: &mut [T]) {
        self.chance.iter_mut().for_each(|chance| chance.shuffle(runners));
    }

    /// In warp instructions.
    pub fn turn_length(&mut self) -> u64 {
        self.chance.as_mut().map_or(self.turn, |chance| chance.u64(..=TURN))
    }

    pub fn end_round(&mut self, Activity { spun, signalled, .. }: Activity) {
        self.stalled_rounds = if signalled { 0 } else { self.stalled_rounds + u32::from(spun) };
    }
}
