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

mod cells;
mod queries;
mod sweep;

use cells::Cells;
pub use sweep::Sweep;

use super::epoch::{Epoch, EpochFormat};
use crate::lanes::Lanes;
use crate::memory::{Class, Offsets, Region};
use crate::report::Memory;

/// Who makes a warp's access to one array, and how.
#[derive(Clone, Copy)]
pub struct Visitors {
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

/// That access, all in bounds and aligned.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub by: Visitors,
    pub region: &'a Region,
    pub offsets: &'a Offsets,
    pub lanes: Lanes,
    pub size: usize,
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
    cells: Cells,
    writes: Vec<u64>,
    /// Indexed by class.
    groups: [Group; 3],
}

/// The accesses of one class since each cell's last plain write.
#[derive(Default)]
struct Group {
    /// The lowest and the highest thread. Zero stands for none, and a lone access is the first.
    ends: Vec<[u64; 2]>,
    /// Those between are in linked lists, the latest first. Links count from 1, and zero ends a list.
    heads: Vec<u32>,
    links: Vec<(u64, u32)>,
    first_free: u32,
    kept: usize,
}

/// What a list counts for before it holds anything, in accesses.
const LIST_COST: usize = 8;

impl History {
    /// The class under which [`keep`](Self::keep) files an access.
    pub const KEPT: Class = Class::Read;

    /// Records the accesses. `is_known` says whether an epoch is ordered before a lane's access.
    pub fn visit(&mut self, visit: &Visit, is_known: &dyn Fn(usize, u64) -> bool) -> Vec<Conflict> {
        let Visit { by, offsets, mut lanes, .. } = *visit;
        // Of several threads that read one cell, the first and the last speak for all.
        let is_on_one = || lanes.iter().all(|lane| offsets[lane] == offsets[lanes.first()]);
        if by.room == 0 && by.class == Class::Read && is_on_one() {
            lanes = lanes.ends();
        }
        let (shift, mut firsts) = (self.fit(visit.region, visit.size), [0; 32]);
        lanes
            .iter()
            .for_each(|lane| firsts[lane] = self.cells.place(offsets[lane] as usize) >> shift);
        self.make_room(by.class);

        let epoch_of = |lane: usize| by.epoch + by.step * lane as u64;
        let same_agent = |lane, earlier| by.format.same_agent(earlier, epoch_of(lane));
        let is_ordered = |lane, earlier| {
            earlier == 0 || by.by_threads && same_agent(lane, earlier) || is_known(lane, earlier)
        };
        let mut conflicts = Vec::new();
        for part in 0..visit.size >> shift {
            let mut conflict = |lane: usize, earlier, class| {
                // One conflict for each lane, however many cells its access covers.
                if part == 0 || conflicts.iter().all(|other: &Conflict| other.lane != lane) {
                    let offset = offsets[lane] as usize + (part << shift);
                    conflicts.push(Conflict {
                        lane,
                        offset,
                        earlier: by.format.unpack(earlier),
                        class,
                    });
                }
            };
            for lane in if self.writes.is_empty() { Lanes::NONE } else { lanes }.iter() {
                let write = &mut self.writes[firsts[lane] + part];
                if !is_ordered(lane, *write) {
                    conflict(lane, *write, Class::Write);
                }
                if by.class == Class::Write {
                    *write = epoch_of(lane);
                }
            }
            for &class in by.class.rivals().iter().filter(|&&it| it != Class::Write) {
                let group = &mut self.groups[class as usize];
                for lane in if group.ends.is_empty() { Lanes::NONE } else { lanes }.iter() {
                    let cell = firsts[lane] + part;
                    if let Some(earlier) = group.find(cell, |earlier| !is_ordered(lane, earlier)) {
                        conflict(lane, earlier, class);
                    }
                    if by.class == Class::Write {
                        group.clear(cell);
                    }
                }
            }
            if let Some(group) = self.groups.get_mut(by.class as usize) {
                for lane in lanes.iter() {
                    let stands = |earlier| {
                        earlier != 0 && !same_agent(lane, earlier) && !is_known(lane, earlier)
                    };
                    let cell = firsts[lane] + part;
                    group.add(cell, epoch_of(lane), group.ends[cell].map(stands), by.room);
                }
            }
        }
        conflicts
    }

    /// Adds the earlier access of a conflict that another history found during `visit`.
    pub fn keep(&mut self, visit: &Visit, conflict: &Conflict, is_known: impl Fn(u64) -> bool) {
        let (shift, format) = (self.fit(visit.region, visit.size), visit.by.format);
        let first = self.cells.place(visit.offsets[conflict.lane] as usize) >> shift;
        self.make_room(Self::KEPT);
        let kept = format.pack(conflict.earlier);
        let stands = |other| other != 0 && !format.same_agent(other, kept) && !is_known(other);
        for cell in (first..).take(visit.size >> shift) {
            let group = &mut self.groups[Self::KEPT as usize];
            group.add(cell, kept, group.ends[cell].map(stands), visit.by.room);
        }
    }

    /// Whether any access so far has been to fewer bytes than this.
    pub fn is_finer_than(&self, bytes: usize) -> bool {
        self.cells.shift.is_some_and(|shift| 1 << shift < bytes)
    }

    /// The packed epoch of a byte's last plain write.
    pub fn last_write(&self, offset: usize) -> Option<u64> {
        self.writes.get(self.cells.find(offset)?).copied().filter(|&word| word != 0)
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty() || self.has_atomic_writes()
    }

    pub fn has_atomic_writes(&self) -> bool {
        !self.groups[Class::AtomicWrite as usize].ends.is_empty()
    }

    /// What it takes of the host's memory.
    pub fn bytes(&self) -> usize {
        let of_group = |it: &Group| 16 * (it.ends.len() + it.links.len()) + 4 * it.heads.len();
        8 * self.writes.len() + self.groups.iter().map(of_group).sum::<usize>()
    }

    /// Splits the cells if they are wider than an access, and returns their shift.
    #[inline(always)]
    pub fn fit(&mut self, region: &Region, size: usize) -> u32 {
        match self.cells.shift {
            Some(shift) if 1 << shift <= size => shift,
            _ => self.split(region, size.ilog2()),
        }
    }

    #[cold]
    fn split(&mut self, region: &Region, shift: u32) -> u32 {
        fn repeated<T: Copy>(cells: &[T], parts: usize) -> Vec<T> {
            let mut all = Vec::with_capacity(cells.len() * parts);
            cells.iter().for_each(|&cell| all.resize(all.len() + parts, cell));
            all
        }
        self.cells.whole = (region.memory == Memory::Shared).then(|| region.bytes.len());
        let parts = 1 << (self.cells.shift.replace(shift).unwrap_or(shift) - shift);
        self.writes = repeated(&self.writes, parts);
        for group in &mut self.groups {
            let old = std::mem::take(group);
            group.ends = repeated(&old.ends, parts);
            for cell in 0..old.heads.len() * parts {
                let list: Vec<_> = old.between(cell / parts).collect();
                list.into_iter().rev().for_each(|middle| group.link(cell, middle));
            }
        }
        shift
    }

    /// Gives all cells to the parts that are in use, and to that of this class.
    #[inline(always)]
    fn make_room(&mut self, class: Class) {
        let count = self.cells.count();
        if self.writes.len() < count && (class == Class::Write || !self.writes.is_empty()) {
            self.writes.resize(count, 0);
        }
        for (of, Group { ends, .. }) in self.groups.iter_mut().enumerate() {
            if ends.len() < count && (of == class as usize || !ends.is_empty()) {
                ends.resize(count, [0; 2]);
            }
        }
    }
}

impl Group {
    fn between(&self, cell: usize) -> impl Iterator<Item = u64> {
        let link = |number: u32| self.links.get((number as usize).wrapping_sub(1));
        std::iter::successors(self.heads.get(cell).and_then(|&it| link(it)), move |it| link(it.1))
            .map(|it| it.0)
    }

    #[inline(always)]
    fn find(&self, cell: usize, wanted: impl Fn(u64) -> bool) -> Option<u64> {
        match self.ends[cell] {
            [low, _] if wanted(low) => Some(low),
            [_, high] if wanted(high) => Some(high),
            _ if self.kept == 0 => None,
            _ => self.between(cell).filter(|&epoch| wanted(epoch)).last(),
        }
    }

    #[inline(always)]
    fn clear(&mut self, cell: usize) {
        self.ends[cell] = [0; 2];
        let mut next = self.heads.get_mut(cell).map_or(0, std::mem::take);
        self.kept -= if next == 0 { 0 } else { LIST_COST };
        while next != 0 {
            let after = std::mem::replace(&mut self.links[next as usize - 1].1, self.first_free);
            (self.first_free, next, self.kept) = (next, after, self.kept - 1);
        }
    }

    /// Each of the cell's ends is `standing` unless the new access is ordered after it, and so can speak for it.
    #[inline(always)]
    fn add(&mut self, cell: usize, new: u64, standing: [bool; 2], room: usize) {
        let ([low, high], [low_stands, high_stands]) = (self.ends[cell], standing);
        self.ends[cell] = match (low_stands, high_stands) {
            (false, false) => [new, 0],
            (true, false) => [low.min(new), low.max(new)],
            (false, true) => [high.min(new), high.max(new)],
            (true, true) => [low.min(new), high.max(new)],
        };
        if self.kept < room && low_stands && high_stands {
            self.link(cell, new.max(low).min(high));
        }
    }

    #[inline]
    fn link(&mut self, cell: usize, epoch: u64) {
        if self.heads.len() < self.ends.len() {
            self.heads.resize(self.ends.len(), 0);
        }
        let link = (epoch, self.heads[cell]);
        self.kept += if link.1 == 0 { 1 + LIST_COST } else { 1 };
        self.heads[cell] = match self.first_free {
            0 => {
                self.links.push(link);
                self.links.len() as u32
            }
            free => {
                self.first_free = std::mem::replace(&mut self.links[free as usize - 1], link).1;
                free
            }
        };
    }
}
