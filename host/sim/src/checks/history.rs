//! For each cell of an array, the accesses that a later one could race with.
//!
//! A cell is as wide as the narrowest access to the array so far. It keeps its last plain write,
//! because every earlier access either happened before that or has been reported.
//!
//! A million threads may read one cell, and a write must come after all of them. Yet the cell keeps
//! only two readers: of those that no later one is ordered after, the lowest and the highest thread.
//! While only whole blocks synchronise, that is enough. If the two are in different blocks, no writer
//! comes after both. If they are in one block, so is every thread between, and all read since the
//! same barrier, so whoever comes after both comes after all. Atomics are kept in the same way.
//!
//! With finer ordering the threads between are kept too, in lists that have a limit.

use rustc_hash::FxHashMap;

use super::epoch::{Epoch, EpochFormat};
use crate::lanes::Lanes;
use crate::memory::{Class, Offsets};

/// The classes that conflict with one, leaving aside plain writes, which conflict with everything.
fn rivals(class: Class) -> &'static [Class] {
    match class {
        Class::Read => &[Class::AtomicWrite],
        Class::AtomicRead => &[],
        Class::AtomicWrite => &[Class::Read],
        Class::Write => &[Class::Read, Class::AtomicRead, Class::AtomicWrite],
    }
}

/// A warp's accesses to one array, all in bounds and aligned.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub offsets: &'a Offsets,
    pub lanes: Lanes,
    pub size: usize,
    pub region_bytes: usize,
    pub class: Class,
    /// Lane 0's packed epoch, and the step from each lane's to the next.
    pub epoch: u64,
    pub step: u64,
    pub format: EpochFormat,
    /// Whether each agent's own earlier accesses are ordered before these, as a thread's are.
    pub by_threads: bool,
    /// How many accesses the lists may hold for this array. Zero when two are enough.
    pub room: usize,
}

/// Plain accesses by neighbouring threads, each to the next element or all to the same one.
pub struct Stretch {
    pub bytes: std::ops::Range<usize>,
    pub size: usize,
    pub lanes: usize,
    pub class: Class,
    /// The first thread's packed epoch.
    pub epoch: u64,
    pub format: EpochFormat,
}

pub struct Conflict {
    pub lane: usize,
    pub offset: usize,
    pub earlier: Epoch,
    pub class: Class,
}

/// Each part is allocated when first needed, so an input pays for no writes and an output for no reads.
#[derive(Default)]
pub struct History {
    /// Log 2 of a cell's bytes. None before the first access.
    shift: Option<u32>,
    writes: Vec<u64>,
    /// Indexed by class.
    groups: [Group; 3],
}

/// The accesses of one class since each cell's last plain write.
#[derive(Default)]
struct Group {
    /// The lowest and the highest thread. Zero stands for none, and a lone access is the first.
    ends: Vec<[u64; 2]>,
    between: FxHashMap<usize, Vec<u64>>,
    kept: usize,
}

/// What a list costs before it holds anything, in accesses.
const LIST_COST: usize = 8;

impl History {
    /// The class under which [`keep`](Self::keep) files an access.
    pub const KEPT: Class = Class::Read;

    /// Records the accesses. `is_known` says whether an epoch is ordered before a lane's access.
    #[inline]
    pub fn visit(&mut self, visit: &Visit, is_known: impl Fn(usize, u64) -> bool) -> Vec<Conflict> {
        let shift = self.fit(visit.size.ilog2());
        let cells = (visit.region_bytes >> shift) + 1;
        let epoch_of = |lane: usize| visit.epoch + visit.step * lane as u64;
        let same_agent = |lane, earlier| visit.format.same_agent(earlier, epoch_of(lane));
        let is_ordered = |lane, earlier| {
            earlier == 0 || visit.by_threads && same_agent(lane, earlier) || is_known(lane, earlier)
        };
        let mut conflicts = Vec::new();
        let mut lanes = visit.lanes;
        // Of several threads that read one cell, the first and the last speak for all.
        if visit.room == 0
            && visit.class == Class::Read
            && visit.offsets.iter().all(|&offset| offset == visit.offsets[0])
        {
            lanes = lanes.ends();
        }

        for part in 0..visit.size >> shift {
            let cell_of = |lane: usize| (visit.offsets[lane] as usize >> shift) + part;
            let mut conflict = |lane, earlier, class| {
                // One conflict for each lane, however many cells its access covers.
                if part == 0 || conflicts.iter().all(|other: &Conflict| other.lane != lane) {
                    conflicts.push(Conflict {
                        lane,
                        offset: cell_of(lane) << shift,
                        earlier: visit.format.unpack(earlier),
                        class,
                    });
                }
            };
            if visit.class == Class::Write && self.writes.is_empty() {
                self.writes = vec![0; cells];
            }
            if let writes @ [_, ..] = &mut self.writes[..] {
                for lane in lanes.iter() {
                    let write = &mut writes[cell_of(lane)];
                    if !is_ordered(lane, *write) {
                        conflict(lane, *write, Class::Write);
                    }
                    if visit.class == Class::Write {
                        *write = epoch_of(lane);
                    }
                }
            }
            for &class in rivals(visit.class) {
                let group = &mut self.groups[class as usize];
                for lane in if group.ends.is_empty() { Lanes::NONE } else { lanes }.iter() {
                    if let Some(earlier) =
                        group.find(cell_of(lane), |earlier| !is_ordered(lane, earlier))
                    {
                        conflict(lane, earlier, class);
                    }
                    if visit.class == Class::Write {
                        group.clear(cell_of(lane));
                    }
                }
            }
            if let Some(group) = self.groups.get_mut(visit.class as usize) {
                if group.ends.is_empty() {
                    group.ends = vec![[0; 2]; cells];
                }
                for lane in lanes.iter() {
                    let stands = |earlier| {
                        earlier != 0 && !same_agent(lane, earlier) && !is_known(lane, earlier)
                    };
                    group.add(cell_of(lane), epoch_of(lane), stands, visit.room);
                }
            }
        }
        conflicts
    }

    /// Does what `visit` would without lists, unless that takes more than checking and stamping
    /// cells that exist, or there is a conflict. Then it does nothing, and returns false.
    #[inline(always)]
    pub fn try_visit(&mut self, stretch: &Stretch, is_known: impl Fn(u64) -> bool) -> bool {
        let &Stretch { size, lanes, class, epoch, format, .. } = stretch;
        let step = format.agent_unit();
        let cells = stretch.bytes.start >> size.ilog2()..stretch.bytes.end >> size.ilog2();
        let [reads, atomics @ ..] = &mut self.groups;
        if self.shift != Some(size.ilog2()) || atomics.iter().any(|group| !group.ends.is_empty()) {
            return false;
        }
        let writes = self.writes.get_mut(cells.clone()).unwrap_or_default();
        let ends = reads.ends.get_mut(cells.clone()).unwrap_or_default();
        let epochs = || (0..).map(|lane| epoch + lane * step);
        let stands =
            |earlier, own| !format.same_agent(earlier, own) && earlier != 0 && !is_known(earlier);
        // Cells are often one thread's alone, which can be seen for all at once, without a branch.
        let is_own = |differences| format.same_agent(differences, 0);
        let by_writes =
            writes.iter().zip(epochs()).fold(0, |odd, (write, own)| odd | (write ^ own));
        if !is_own(by_writes) && writes.iter().zip(epochs()).any(|(&write, own)| stands(write, own))
        {
            return false;
        }
        if class == Class::Write {
            let by_reads = ends
                .iter()
                .zip(epochs())
                .fold(0, |odd, ([low, high], own)| odd | (low ^ own) | high);
            let has_readers = !is_own(by_reads)
                && ends
                    .iter()
                    .zip(epochs())
                    .any(|(&[low, high], own)| stands(low, own) || high != 0 && stands(high, own));
            if has_readers || writes.is_empty() {
                return false;
            }
            writes.iter_mut().zip(epochs()).for_each(|(write, own)| *write = own);
            ends.fill([0; 2]);
            return true;
        }
        // Of several threads on one cell, the first and the last speak for all.
        let last = (lanes > cells.len()).then(|| epoch + (lanes as u64 - 1) * step);
        if ends.is_empty()
            || last.zip(writes.first()).is_some_and(|(own, &write)| stands(write, own))
        {
            return false;
        }
        if ends.as_flattened().iter().fold(0, |any, reader| any | reader) == 0 {
            ends.iter_mut().zip(epochs()).for_each(|([low, _], own)| *low = own);
        } else {
            for (ends, own) in ends.iter_mut().zip(epochs()) {
                join_ends(ends, own, |earlier| stands(earlier, own));
            }
        }
        if let Some(own) = last {
            join_ends(&mut ends[0], own, |earlier| stands(earlier, own));
        }
        true
    }

    /// Adds the earlier access of a conflict that another history found during `visit`.
    pub fn keep(&mut self, visit: &Visit, conflict: &Conflict, is_known: impl Fn(u64) -> bool) {
        let shift = self.fit(visit.size.ilog2());
        let group = &mut self.groups[Self::KEPT as usize];
        if group.ends.is_empty() {
            group.ends = vec![[0; 2]; (visit.region_bytes >> shift) + 1];
        }
        let (kept, first) = (visit.format.pack(conflict.earlier), visit.offsets[conflict.lane]);
        let stands =
            |other| other != 0 && !visit.format.same_agent(other, kept) && !is_known(other);
        for cell in (first as usize >> shift..).take(visit.size >> shift) {
            group.add(cell, kept, stands, visit.room);
        }
    }

    /// Whether any access so far has been to fewer bytes than this.
    pub fn is_finer_than(&self, bytes: usize) -> bool {
        self.shift.is_some_and(|shift| 1 << shift < bytes)
    }

    /// The packed epoch of a byte's last plain write.
    pub fn last_write(&self, offset: usize) -> Option<u64> {
        self.writes.get(offset >> self.shift?).copied().filter(|&word| word != 0)
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty() || !self.groups[Class::AtomicWrite as usize].ends.is_empty()
    }

    /// For each lane of a visit, the first access of these classes to its cells that `judge` has
    /// something to say of. Of a group, only the two ends are looked at.
    pub fn search<T>(
        &self,
        visit: &Visit,
        classes: &[Class],
        judge: impl Fn(usize, Epoch) -> Option<T>,
    ) -> Vec<(Conflict, T)> {
        let shift = self.shift.unwrap_or(0);
        let in_cell = |lane: usize, offset: usize, class: Class| {
            let words = match self.groups.get(class as usize) {
                Some(group) => *group.ends.get(offset >> shift)?,
                None => [*self.writes.get(offset >> shift)?, 0],
            };
            words.into_iter().filter(|&word| word != 0).find_map(|word| {
                let earlier = visit.format.unpack(word);
                Some((Conflict { lane, offset, earlier, class }, judge(lane, earlier)?))
            })
        };
        let of_lane = |lane: usize| {
            let mut offsets = (visit.offsets[lane] as usize..).take(visit.size).step_by(1 << shift);
            offsets.find_map(|offset| classes.iter().find_map(|&it| in_cell(lane, offset, it)))
        };
        visit.lanes.iter().filter_map(of_lane).collect()
    }

    /// The bytes that have been accessed in this way, in order. Those written count only as that.
    pub fn touched(&self, class: Class) -> Vec<std::ops::Range<usize>> {
        let (epochs, step) = match self.groups.get(class as usize) {
            Some(group) => (group.ends.as_flattened(), 2),
            None => (&self.writes[..], 1),
        };
        let (shift, mut start) = (self.shift.unwrap_or(0), 0);
        let is_written = |cell| step == 2 && self.writes.get(cell).is_some_and(|&write| write != 0);
        let cells = epochs.iter().step_by(step).enumerate();
        let mut cells = cells.map(|(cell, &epoch)| epoch != 0 && !is_written(cell)).chain([false]);
        let next_run = || {
            let first = start + cells.position(|is_touched| is_touched)?;
            let end = first + 1 + cells.position(|is_touched| !is_touched)?;
            start = end + 1;
            Some(first << shift..end << shift)
        };
        std::iter::from_fn(next_run).collect()
    }

    /// Splits the cells if they are wider than an access, and returns their shift.
    #[inline]
    fn fit(&mut self, access: u32) -> u32 {
        let shift = *self.shift.get_or_insert(access);
        if shift > access {
            self.split(1 << (shift - access));
            self.shift = Some(access);
        }
        shift.min(access)
    }

    #[cold]
    fn split(&mut self, parts: usize) {
        fn repeated<T: Copy>(cells: &[T], parts: usize) -> Vec<T> {
            cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, parts)).collect()
        }
        self.writes = repeated(&self.writes, parts);
        for group in &mut self.groups {
            group.ends = repeated(&group.ends, parts);
            let lists = group.between.iter();
            group.between = lists
                .flat_map(|(cell, list)| {
                    (0..parts).map(move |part| (cell * parts + part, list.clone()))
                })
                .collect();
            group.kept *= parts;
        }
    }
}

impl Group {
    #[inline(always)]
    fn find(&self, cell: usize, wanted: impl Fn(u64) -> bool) -> Option<u64> {
        let found = self.ends[cell].into_iter().find(|&epoch| wanted(epoch));
        if found.is_some() || self.kept == 0 {
            return found;
        }
        self.between.get(&cell)?.iter().copied().find(|&epoch| wanted(epoch))
    }

    #[inline(always)]
    fn clear(&mut self, cell: usize) {
        self.ends[cell] = [0; 2];
        if self.kept > 0 {
            self.kept -= self.between.remove(&cell).map_or(0, |list| list.len() + LIST_COST);
        }
    }

    #[inline(always)]
    fn add(&mut self, cell: usize, new: u64, stands: impl Fn(u64) -> bool, room: usize) {
        if let Some(middle) = join_ends(&mut self.ends[cell], new, stands)
            && self.kept < room
        {
            let list = self.between.entry(cell).or_default();
            self.kept += if list.is_empty() { 1 + LIST_COST } else { 1 };
            list.push(middle);
        }
    }
}

/// Adds an access to a cell's two, and returns the one between if there are now three. An earlier
/// access `stands` unless the new one is ordered after it, and so can speak for it.
#[inline(always)]
fn join_ends(ends: &mut [u64; 2], new: u64, stands: impl Fn(u64) -> bool) -> Option<u64> {
    let [low, high] = *ends;
    let middle;
    (*ends, middle) = match (stands(low), high != 0 && stands(high)) {
        (false, false) => ([new, 0], None),
        (true, false) => ([low.min(new), low.max(new)], None),
        (false, true) => ([high.min(new), high.max(new)], None),
        (true, true) => ([low.min(new), high.max(new)], Some(new.max(low).min(high))),
    };
    middle
}
