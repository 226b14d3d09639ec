//! [`History::visit`] for the fast path, which takes a warp's cells together.
//!
//! It looks first and records afterwards, so that where it is in doubt it has changed nothing.

use std::ops::Range;

use super::cells::PAGE;
use super::{History, Visitors};
use crate::checks::epoch::Cover;
use crate::lanes::Lanes;
use crate::memory::{Class, Pattern, Region, Spread};
use crate::rows::{self, Words, vectorised};

/// An access, with its cells.
pub struct Sweep<'a> {
    by: Visitors,
    lanes: Lanes,
    /// Log 2 of the cells of each lane.
    parts: u32,
    /// Each lane's first cell, or only the first lane's if all the cells are neighbours.
    first: usize,
    firsts: Option<Words>,
    /// What all the lanes know, since it came before their block's last barrier.
    settled: Cover,
    /// Whether a lane knows of any other access. None while only whole blocks synchronise.
    knows: Option<&'a dyn Fn(usize, u64) -> bool>,
}

impl<'a> Sweep<'a> {
    pub fn new(
        history: &mut History,
        (region, spread): (&Region, &Spread),
        by: Visitors,
        settled: Cover,
        knows: Option<&'a dyn Fn(usize, u64) -> bool>,
    ) -> Self {
        let (shift, hull) = (history.fit(region, spread.size as usize), spread.hull());
        let (cells, mut lanes) = (&mut history.cells, spread.lanes);
        if spread.pattern == Pattern::Same && by.room == 0 && by.class == Class::Read {
            lanes = lanes.ends();
        }
        let first = cells.place(match spread.pattern {
            Pattern::Scattered => spread.scattered[lanes.first()] as usize,
            _ => hull.start,
        });
        let mut later_pages = (hull.start.next_multiple_of(PAGE)..hull.end).step_by(PAGE);
        let is_whole = cells.whole.is_some();
        let are_neighbours = (spread.pattern == Pattern::Packed || lanes.len() == 1)
            && (is_whole || later_pages.all(|it| cells.place(it) == first + (it - hull.start)));
        let firsts = match spread.pattern {
            _ if are_neighbours => None,
            Pattern::Same => Some([(first >> shift) as u32; 32]),
            Pattern::Scattered if is_whole => {
                Some(rows::of(|lane| spread.scattered[lane] >> shift))
            }
            _ => {
                Some(spread.offsets().map(|offset| (cells.place(offset as usize) >> shift) as u32))
            }
        };
        let (parts, first) = (spread.size.ilog2() - shift, first >> shift);
        Self { by, lanes, parts, first, firsts, settled, knows }
    }

    /// Calls back with each cell's number, its lane and that lane's epoch.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize, usize, u64)) {
        let (first, parts) = (self.lanes.first() as u32, self.parts);
        let packed =
            || rows::of(|lane| self.first as u32 + ((lane as u32).saturating_sub(first) << parts));
        let (firsts, Visitors { epoch, step, .. }) = (self.firsts.unwrap_or_else(packed), self.by);
        for part in 0..1 << parts {
            for lane in self.lanes.iter() {
                visit(firsts[lane] as usize + part, lane, epoch + step * lane as u64);
            }
        }
    }

    /// The cells, if they are neighbours and each lane has an agent of its own.
    #[inline(always)]
    fn neighbours(&self) -> Option<Range<usize>> {
        let cells = self.first..self.first + (self.lanes.len() << self.parts);
        (self.firsts.is_none() && self.by.step != 0).then_some(cells)
    }

    /// Calls back with each of those and its lane's epoch, in a loop that becomes vector instructions.
    #[inline(always)]
    fn each_neighbour<T>(&self, cells: impl Iterator<Item = T>, mut visit: impl FnMut(T, u64)) {
        let Visitors { epoch, step, .. } = self.by;
        let mut own = epoch + step * self.lanes.first() as u64;
        if self.parts == 0 {
            for cell in cells {
                visit(cell, own);
                own = own.wrapping_add(step);
            }
        } else {
            for (index, cell) in cells.enumerate() {
                visit(cell, own + ((index as u64 >> self.parts) << (step.trailing_zeros() % 64)));
            }
        }
    }

    /// Whether it is plain that an earlier access, or none, is ordered before this one.
    #[inline(always)]
    fn is_plainly_before(&self, earlier: u64, own: u64, counts_own: bool) -> bool {
        (earlier == 0)
            | self.settled.has(earlier)
            | (counts_own & self.by.format.same_agent(earlier, own))
    }

    #[inline(always)]
    fn is_before(&self, earlier: u64, lane: usize, own: u64, counts_own: bool) -> bool {
        self.is_plainly_before(earlier, own, counts_own)
            || self.knows.is_some_and(|it| it(lane, earlier))
    }

    /// Whether that is plain of all the epochs in its cells, and those are neighbours.
    #[inline(always)]
    fn plainly_follows<const N: usize>(&self, cells: &[[u64; N]], counts_own: bool) -> bool {
        let Some(cells) = self.neighbours().map(|range| &cells[range]) else { return false };
        // Cells are often fresh, or each one thread's alone.
        let (mut firsts, mut others, mut strays, mut all) = (0, 0, 0, true);
        self.each_neighbour(
            cells.iter(),
            #[inline(always)]
            |cell, own| {
                (firsts, strays) = (firsts | cell[0], strays | (cell[0] ^ own));
                others |= if N > 1 { cell[N - 1] } else { 0 };
            },
        );
        if others == 0 && (firsts == 0 || counts_own && self.by.format.same_agent(strays, 0)) {
            return true;
        }
        for &earlier in cells.as_flattened() {
            all &= (earlier == 0) | self.settled.has(earlier);
        }
        all
    }

    /// Whether it comes after the last write to each of its cells, and `accepts` each.
    pub fn follows_writes(
        &self,
        history: &mut History,
        accepts: Option<&dyn Fn(u64) -> bool>,
    ) -> bool {
        history.writes.is_empty() || follows_writes(self, history, accepts)
    }

    /// Does what `visit` does, given that it follows the writes, unless there may be a conflict.
    pub fn try_record(&self, history: &mut History) -> bool {
        try_record(self, history)
    }

    /// For one that is known to have no conflict.
    pub fn record(&self, history: &mut History) {
        record(self, history)
    }
}

vectorised!(
    fn try_record(sweep: &Sweep, history: &mut History) -> bool {
        let Visitors { class, by_threads, .. } = sweep.by;
        history.make_room(class);
        let rivals = class.rivals().iter().filter_map(|&it| history.groups.get(it as usize));
        for group in rivals.filter(|group| !group.ends.is_empty()) {
            let mut all = true;
            if group.kept > 0 || !sweep.plainly_follows(&group.ends, by_threads) {
                sweep.each(
                    #[inline(always)]
                    |cell, lane, own| {
                        all &= group
                            .find(
                                cell,
                                #[inline(always)]
                                |it| !sweep.is_before(it, lane, own, by_threads),
                            )
                            .is_none()
                    },
                );
            }
            if !all {
                return false;
            }
        }
        let is_twice = |firsts| have_one_cell_twice(firsts, sweep.lanes, &mut history.writes);
        if class == Class::Write && sweep.firsts.as_ref().is_some_and(is_twice) {
            return false;
        }
        sweep.record(history);
        true
    }

    fn follows_writes(
        sweep: &Sweep,
        history: &mut History,
        accepts: Option<&dyn Fn(u64) -> bool>,
    ) -> bool {
        history.make_room(Class::Write);
        let (writes, by_threads, mut all) = (&history.writes[..], sweep.by.by_threads, true);
        if accepts.is_none() && sweep.plainly_follows(writes.as_chunks::<1>().0, by_threads) {
            return true;
        }
        // What all the lanes know need not be asked about twice in a row.
        let (mut known, is_for_all) = (0, sweep.by.step == 0);
        sweep.each(
            #[inline(always)]
            |cell, lane, own| {
                let write = writes[cell];
                if write != known {
                    all &= sweep.is_before(write, lane, own, by_threads)
                        && accepts.is_none_or(|it| it(write));
                    known = if is_for_all { write } else { 0 };
                }
            },
        );
        all
    }

    fn record(sweep: &Sweep, history: &mut History) {
        history.make_room(sweep.by.class);
        let History { writes, groups, .. } = history;
        let Some(group) = groups.get_mut(sweep.by.class as usize) else {
            match sweep.neighbours() {
                Some(cells) => {
                    sweep.each_neighbour(writes[cells].iter_mut(), |write, own| *write = own)
                }
                None => sweep.each(|cell, _, own| writes[cell] = own),
            }
            for group in groups.iter_mut().filter(|group| !group.ends.is_empty()) {
                match sweep.neighbours() {
                    Some(cells) if group.kept == 0 => group.ends[cells].fill([0; 2]),
                    _ => sweep.each(
                        #[inline(always)]
                        |cell, _, _| group.clear(cell),
                    ),
                }
            }
            return;
        };
        match sweep.neighbours() {
            Some(cells) if sweep.plainly_follows(&group.ends, true) => {
                sweep.each_neighbour(group.ends[cells].iter_mut(), |ends, own| *ends = [own, 0])
            }
            _ => {
                // All of an engine's lanes know the same, and its cells mostly have the same ends.
                let (mut judged, mut standing) = ([0; 2], [false; 2]);
                sweep.each(
                    #[inline(always)]
                    |cell, lane, own| {
                        let ends @ [low, high] = group.ends[cell];
                        if sweep.by.step != 0 || low != judged[0] || high != judged[1] {
                            let is_low_before = sweep.is_before(low, lane, own, true);
                            let is_high_before = sweep.is_before(high, lane, own, true);
                            (judged, standing) = (ends, [!is_low_before, !is_high_before]);
                        }
                        group.add(cell, own, standing, sweep.by.room)
                    },
                )
            }
        }
    }
);

/// Unless they rise from lane to lane, each lane signs its cell, and looks whether that has lasted.
#[inline(always)]
fn have_one_cell_twice(firsts: &Words, lanes: Lanes, cells: &mut [u64]) -> bool {
    let falls = (0..31).fold(false, |any, lane| any | (firsts[lane] >= firsts[lane + 1]));
    if !falls {
        return false;
    }
    let held: [u64; 32] = rows::of(|lane| cells[firsts[lane] as usize]);
    lanes.iter().for_each(|lane| cells[firsts[lane] as usize] = lane as u64);
    let is_twice = lanes.iter().any(|lane| cells[firsts[lane] as usize] != lane as u64);
    if is_twice {
        lanes.iter().for_each(|lane| cells[firsts[lane] as usize] = held[lane]);
    }
    is_twice
}
