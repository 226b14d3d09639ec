//! Shadow memory: for each cell of an array, the accesses that a later one could race with.
//!
//! A cell is as wide as the narrowest access to the array so far, and each access is one word. A
//! cell keeps its last plain write, and of the other kinds the lowest and the highest thread that
//! are not ordered before a later one. While only whole blocks synchronise those two are enough:
//! whoever is ordered after both is ordered after every thread between. With finer ordering the
//! threads between are kept too, in lists that have a limit.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::lanes::Lanes;
use crate::machine::clock::Time;
use crate::machine::shape::Shape;
use crate::ptx::instruction::Pc;

/// Who made an access, when, and at which instruction.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub cluster: u64,
    pub agent: u32,
    pub time: Time,
    pub site: Pc,
}

/// Packs a stamp into a word, which sorts by thread and is never zero. Time gets the spare bits.
#[derive(Clone, Copy)]
pub struct StampFormat {
    time_shift: u32,
    agent_shift: u32,
    agent_bits: u32,
}

impl StampFormat {
    pub fn new(shape: &Shape, instructions: usize) -> Result<Self> {
        let time_shift = instructions.next_power_of_two().ilog2();
        let who_bits = shape.clusters.next_power_of_two().ilog2() + shape.agent_bits;
        if time_shift + who_bits > 56 {
            return Err(Error::Unsupported("the grid has too many threads to simulate".into()));
        }
        Ok(Self { time_shift, agent_shift: 64 - who_bits, agent_bits: shape.agent_bits })
    }

    pub fn latest_time(self) -> Time {
        (1 << (self.agent_shift - self.time_shift)) - 1
    }

    /// What to add to a packed stamp for the next agent.
    pub fn agent_unit(self) -> u64 {
        1 << self.agent_shift
    }

    pub fn pack(self, Stamp { cluster, agent, time, site }: Stamp) -> u64 {
        let who = cluster << self.agent_bits | u64::from(agent);
        who << self.agent_shift | time.min(self.latest_time()) << self.time_shift | u64::from(site)
    }

    /// A quick test for whether a packed stamp is of one of `agents` from `first`'s on, and no later.
    #[inline(always)]
    pub fn covering(self, first: Stamp, agents: u32) -> impl Fn(u64) -> bool + use<> {
        let (first, when) =
            (self.pack(Stamp { site: (1 << self.time_shift) - 1, ..first }), self.agent_unit() - 1);
        let last = u64::from(agents - 1) << self.agent_shift | when;
        move |word| (word.wrapping_sub(first & !when) <= last) & (word & when <= first & when)
    }

    #[inline(always)]
    pub fn unpack(self, word: u64) -> Stamp {
        let who = word >> self.agent_shift;
        Stamp {
            cluster: who >> self.agent_bits,
            agent: (who & ((1 << self.agent_bits) - 1)) as u32,
            time: word >> self.time_shift & self.latest_time(),
            site: (word & ((1 << self.time_shift) - 1)) as Pc,
        }
    }
}

/// Two accesses conflict if one of them writes and they are not both atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Read,
    AtomicRead,
    AtomicWrite,
    Write,
}

impl Class {
    /// Leaving aside plain writes, which conflict with everything.
    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::AtomicWrite],
            Self::AtomicRead => &[],
            Self::AtomicWrite => &[Self::Read],
            Self::Write => &[Self::Read, Self::AtomicRead, Self::AtomicWrite],
        }
    }
}

/// A warp's accesses to one array, all in bounds and aligned.
pub struct Visit<'a> {
    pub offsets: &'a [i64; 32],
    pub lanes: Lanes,
    pub size: usize,
    pub region_bytes: usize,
    pub class: Class,
    /// Lane 0's packed stamp, and the step from each lane's to the next.
    pub stamp: u64,
    pub step: u64,
    pub format: StampFormat,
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
    /// The first thread's packed stamp, and the step from each thread's to the next.
    pub stamp: u64,
    pub step: u64,
}

pub struct Conflict {
    pub lane: usize,
    pub offset: usize,
    pub earlier: Stamp,
    pub class: Class,
}

/// Each part is allocated when first needed, so an input pays for no writes and an output for no reads.
#[derive(Default)]
pub struct Shadow {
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

impl Shadow {
    /// Records the accesses. `is_known` says whether a stamp is ordered before a lane's access.
    #[inline]
    pub fn visit(&mut self, visit: &Visit, is_known: impl Fn(usize, u64) -> bool) -> Vec<Conflict> {
        let shift = self.fit(visit.size.ilog2());
        let (cells, unit) = ((visit.region_bytes >> shift) + 1, visit.format.agent_unit());
        let stamp_of = |lane: usize| visit.stamp + visit.step * lane as u64;
        let same_agent = |lane: usize, earlier: u64| earlier ^ stamp_of(lane) < unit;
        let is_ordered = |lane, earlier| {
            earlier == 0 || visit.by_threads && same_agent(lane, earlier) || is_known(lane, earlier)
        };
        let mut conflicts = Vec::new();
        let mut lanes = visit.lanes;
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
                        *write = stamp_of(lane);
                    }
                }
            }
            for &class in visit.class.conflicts() {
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
                    group.add(cell_of(lane), stamp_of(lane), stands, visit.room);
                }
            }
        }
        conflicts
    }

    /// Does what `visit` would without lists, unless that takes more than checking and stamping
    /// cells that exist, or there is a conflict. Then it does nothing, and returns false.
    #[inline]
    pub fn try_visit(&mut self, stretch: &Stretch, is_known: impl Fn(u64) -> bool) -> bool {
        let &Stretch { size, lanes, class, stamp, step, .. } = stretch;
        let cells = stretch.bytes.start / size..stretch.bytes.end / size;
        let [reads, atomics @ ..] = &mut self.groups;
        if self.shift != Some(size.ilog2()) || atomics.iter().any(|group| !group.ends.is_empty()) {
            return false;
        }
        let writes = self.writes.get_mut(cells.clone()).unwrap_or_default();
        let ends = reads.ends.get_mut(cells.clone()).unwrap_or_default();
        let stamps = || (0..).map(|lane| stamp + lane * step);
        let stands =
            |earlier: u64, own: u64| earlier ^ own >= step && earlier != 0 && !is_known(earlier);
        if writes.iter().zip(stamps()).any(|(&write, own)| stands(write, own)) {
            return false;
        }
        if class == Class::Write {
            let has_readers = ends
                .iter()
                .zip(stamps())
                .any(|(&[low, high], own)| stands(low, own) || high != 0 && stands(high, own));
            if has_readers || writes.is_empty() {
                return false;
            }
            writes.iter_mut().zip(stamps()).for_each(|(write, own)| *write = own);
            ends.fill([0; 2]);
            return true;
        }
        // Of several threads on one cell, the first and the last speak for all.
        let last = (lanes > cells.len()).then(|| stamp + (lanes as u64 - 1) * step);
        if ends.is_empty()
            || last.zip(writes.first()).is_some_and(|(own, &write)| stands(write, own))
        {
            return false;
        }
        for (ends, own) in ends.iter_mut().zip(stamps()) {
            join_ends(ends, own, |earlier| stands(earlier, own));
        }
        if let Some(own) = last {
            join_ends(&mut ends[0], own, |earlier| stands(earlier, own));
        }
        true
    }

    /// The last write to each cell of a visit that has just been recorded.
    pub fn last_writes<'a>(&'a self, visit: &'a Visit) -> impl Iterator<Item = Conflict> + 'a {
        let shift = self.shift.unwrap_or(0);
        visit.lanes.iter().flat_map(move |lane| {
            (visit.offsets[lane] as usize..).take(visit.size).step_by(1 << shift).filter_map(
                move |offset| {
                    let write = *self.writes.get(offset >> shift).filter(|&&write| write != 0)?;
                    Some(Conflict {
                        lane,
                        offset,
                        earlier: visit.format.unpack(write),
                        class: Class::Write,
                    })
                },
            )
        })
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
        let found = self.ends[cell].into_iter().find(|&stamp| wanted(stamp));
        if found.is_some() || self.kept == 0 {
            return found;
        }
        self.between.get(&cell)?.iter().copied().find(|&stamp| wanted(stamp))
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
