//! Keeps a launch's time, in warp instructions, and looks into it when no block finishes for long.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::hangs;
use super::livelock::{Observer, Verdict};
use super::reporter::Reporter;
use crate::error::{Error, Step, Stop};
use crate::kernel::instruction::{Pc, Program};
use crate::report::{Pace, Party};
use crate::threads::{Path, WarpIds};

/// Past the budget the run goes on for this long, to tell an endless loop from those inside it.
const GRACE: u64 = 200_000;
/// Warp instructions between two reports to a [`Pace`].
const PACE_INTERVAL: u64 = 1 << 16;
/// The age at which a run is first observed: this for each warp, but no more than this. And how that grows.
const FIRST_LOOK: [u64; 2] = [1 << 19, 1 << 22];
const GROWTH: u64 = 4;
/// An observer's stretch is this share of the age, but no longer than this, and this many rounds.
const STRETCH_SHARE: u64 = 64;
const LONGEST_STRETCH: u64 = 1 << 20;
const STRETCH_ROUNDS: u64 = 4;
/// A round takes the simulator about as long as this many instructions, even if its warps only
/// spin. So does an instruction that a warp's lanes run together.
const EXTRA_COST: u64 = 16;
/// What a hurried clock gains whenever it is read: some seconds, and odd, so that it moves in 32 bits too.
const LEAP: u64 = 5_000_000_001;

pub struct Watchdog {
    pub executed: u64,
    pub finished_blocks: u64,
    budget: u64,
    pace: Option<Arc<Pace>>,
    /// What `executed` was when the pace was last told.
    paced: u64,
    /// What the clock has gained by its leaps.
    skew: u64,
    /// Since a block last finished.
    spell: Spell,
}

#[derive(Default)]
struct Spell {
    /// What `executed` was at its start.
    start: u64,
    /// What it has cost besides a unit for each instruction.
    overhead: u64,
    /// Whether the clock leaps, so that every timeout runs out at once.
    is_hurried: bool,
    /// How often it has been observed to no effect.
    looks: u32,
    look: Option<Box<Look>>,
    /// The outermost loop seen going round since the budget ran out.
    outermost: Option<Loop>,
}

struct Look {
    observer: Observer,
    /// What is left of the stretch: it ends at this age, and after this many rounds.
    ends_at: u64,
    rounds: u64,
}

struct Loop {
    /// The depth of calls and the rank of the loop's start, both lower for an outer loop.
    nesting: (usize, u32),
    party: Party,
}

impl Watchdog {
    pub fn new(budget: Option<u64>, pace: Option<Arc<Pace>>) -> Self {
        let (budget, spell) = (budget.unwrap_or(u64::MAX), Spell::default());
        Self { executed: 0, finished_blocks: 0, budget, pace, paced: 0, skew: 0, spell }
    }

    pub fn block_finished(&mut self) {
        self.finished_blocks += 1;
        self.spell = Spell { start: self.executed, ..Spell::default() };
    }

    /// The work since a block last finished.
    fn age(&self) -> u64 {
        self.executed - self.spell.start + self.spell.overhead
    }

    pub fn note_collective(&mut self) {
        self.spell.overhead += EXTRA_COST;
    }

    /// What `%clock` and `%globaltimer` give.
    pub fn read_clock(&mut self) -> u64 {
        self.skew = self.skew.wrapping_add(if self.spell.is_hurried { LEAP } else { 0 });
        self.executed.wrapping_add(self.skew)
    }

    #[inline(always)]
    pub fn is_observing(&self) -> bool {
        self.spell.look.is_some()
    }

    pub fn observer(&mut self) -> Option<&mut Observer> {
        self.spell.look.as_mut().map(|look| &mut look.observer)
    }

    /// Called whenever a loop goes round or a function is called, since nothing else can go on for ever.
    #[inline]
    pub fn check(&mut self, reporter: Reporter, target: Pc) -> Step {
        self.keep_pace()?;
        match (self.executed - self.spell.start).checked_sub(self.budget) {
            None => Ok(()),
            Some(over) => self.overdue(reporter, target, over),
        }
    }

    /// Whether that would have anything to do, once so many had been executed.
    #[inline(always)]
    pub fn is_due(&self, executed: u64) -> bool {
        self.pace.is_some() && executed - self.paced > PACE_INTERVAL
            || executed - self.spell.start >= self.budget
    }

    #[inline]
    fn keep_pace(&mut self) -> Step {
        let Some(pace) = self.pace.as_ref().filter(|_| self.executed - self.paced > PACE_INTERVAL)
        else {
            return Ok(());
        };
        pace.executed.fetch_add(self.executed - self.paced, Relaxed);
        self.paced = self.executed;
        if pace.must_stop.load(Relaxed) { Err(Stop::Error(Error::Stopped)) } else { Ok(()) }
    }

    #[cold]
    fn overdue(&mut self, Reporter { at, log }: Reporter, target: Pc, over: u64) -> Step {
        let nesting = (at.path.callers.len(), at.grid.program.code[target as usize].rank);
        let outermost = match self.spell.outermost.take() {
            Some(outer) if outer.nesting <= nesting => outer,
            _ => Loop { nesting, party: at.party(at.path.lanes.first(), at.site(), "") },
        };
        if over < GRACE.min(self.budget / 8) {
            self.spell.outermost = Some(outermost);
            return Ok(());
        }
        Err(hangs::report_over_budget(outermost.party, self.budget, log))
    }

    /// After each round of this many warps. `paths` gives all that have not ended.
    pub fn end_round<'a>(
        &mut self,
        program: &Program,
        warps: usize,
        paths: impl Iterator<Item = (&'a WarpIds, &'a Path)>,
    ) -> Step<Verdict> {
        self.keep_pace()?;
        self.spell.overhead += EXTRA_COST.max(warps as u64);
        let (age, spell) = (self.age(), &mut self.spell);
        let (ends_at, rounds) = (age + (age / STRETCH_SHARE).min(LONGEST_STRETCH), STRETCH_ROUNDS);
        let Some(look) = &mut spell.look else {
            if age
                >= FIRST_LOOK[1]
                    .min(FIRST_LOOK[0] * warps as u64)
                    .saturating_mul(GROWTH.saturating_pow(spell.looks))
            {
                spell.look =
                    Some(Box::new(Look { observer: Observer::default(), ends_at, rounds }));
            }
            return Ok(Verdict::MayEnd);
        };
        look.rounds = look.rounds.saturating_sub(1);
        if age < look.ends_at || look.rounds > 0 {
            return Ok(Verdict::MayEnd);
        }
        if !look.observer.end_stretch() {
            (look.ends_at, look.rounds) = (ends_at, rounds);
            return Ok(Verdict::MayEnd);
        }
        let verdict = look.observer.verdict(program, paths, spell.is_hurried);
        spell.look = None;
        spell.is_hurried |= matches!(verdict, Verdict::WaitsForTime);
        // After any other verdict something changes, and the next look comes at once.
        spell.looks += u32::from(matches!(verdict, Verdict::MayEnd));
        Ok(verdict)
    }
}
