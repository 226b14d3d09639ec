//! Short cuts for the commonest instructions, while nothing has to hear of them.
//!
//! Each instruction has an inline cache: a short cut that suits it, and what that found last time. A
//! short cut gives up at the least doubt, and [`execute`](super::execute) then runs the instruction.

mod atomic;
mod habit;
mod indexing;
pub mod plain_access;
pub mod simple;

pub use habit::Habit;
use indexing::Memo;

use super::barrier::Barriers;
use super::warp::Warp;
use crate::checks::taint::results::Results;
use crate::checks::types::Routes;
use crate::checks::{Order, Storage, Timeline, Watchdog};
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::Lanes;
use crate::scheduler::Activity;
use crate::threads::{Alive, At, Grid, Rows};
use crate::views::Viewers;

/// A short cut. Says whether it has run the instruction.
pub type Run = fn(&mut Sprint, &Placed, &mut InlineCache) -> bool;

#[repr(C)]
pub struct InlineCache {
    pub run: Run,
    pub memo: Memo,
    pub habit: Habit,
}

impl InlineCache {
    pub fn new(placed: &Placed) -> Self {
        let run = match placed.shortcut {
            Shortcut::Index => indexing::SHORT_CUTS[usize::from(placed.entry().number)],
            Shortcut::Access => plain_access::first_short_cut(placed),
            Shortcut::Atomic => atomic::update,
            _ => simple::of(placed.shortcut),
        };
        Self { run, memo: Memo::default(), habit: Habit::NONE }
    }
}

/// What they may touch during a [sprint](super::sprint), each part one step away.
pub struct Sprint<'r> {
    pub rows: Rows<'r>,
    /// The path's, and those whose registers it may write: all of them, if the rest have exited.
    pub lanes: Lanes,
    pub writable: Lanes,
    pub grid: &'r Grid<'r>,
    pub warp: &'r mut Warp,
    pub global: &'r mut Storage,
    pub shared: &'r mut Storage,
    pub timeline: &'r mut Timeline,
    pub barriers: &'r mut Barriers,
    pub alive: &'r Alive,
    pub viewers: &'r mut Viewers,
    pub watchdog: &'r mut Watchdog,
    pub results: &'r mut Results,
    pub routes: &'r Routes,
    pub activity: &'r mut Activity,
    /// The cluster's.
    pub events: u64,
}

impl Sprint<'_> {
    /// Brings the path to this instruction, for one who looks at where it is.
    #[inline(always)]
    pub fn go_to(&mut self, placed: &Placed) {
        self.warp.paths.running.pc = placed.pc;
    }

    #[inline(always)]
    pub fn at(&self) -> At<'_> {
        At::new(self.grid, &self.warp.ids, &self.warp.paths.running)
    }

    #[inline(always)]
    pub fn order(&mut self) -> Order<'_> {
        let Warp { ids, paths, knowledge, .. } = &mut *self.warp;
        Order { at: At::new(self.grid, ids, &paths.running), knowledge, timeline: self.timeline }
    }

    /// Those of the path for which an instruction's guard is true.
    #[inline(always)]
    pub fn lanes_of(&self, placed: &Placed) -> Lanes {
        let Some((predicate, wanted)) = placed.guard else { return self.lanes };
        self.rows.lanes_where(predicate, wanted, self.lanes)
    }

    /// For an instruction that has run in only these of the path's lanes.
    #[inline(always)]
    pub fn count_idle_lanes(&mut self, placed: &Placed, lanes: Lanes) {
        if let Some(meter) = &mut self.viewers.meter {
            meter.ran_only_in(&self.warp.paths.running, placed.pc, lanes);
        }
    }
}
