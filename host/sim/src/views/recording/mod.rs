//! Writes down what blocks do to memory.
//!
//! Everything is kept until the room is used up. From then on only the latest entries are held, in
//! case a fault shows or they end a block that is kept in part. So a fault comes with what led to
//! it, however late it is. Whatever is let go leaves a mark: a gap in its block, and no claim about
//! the bytes that it wrote.

mod access;
mod arrays;
mod tape;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use warplab_ptx::{Location, RESERVED_SHARED};

use super::viewer::{Access, Event, Viewer, Views};
use crate::checks::Storage;
use crate::kernel::instruction::Op;
use crate::memory::RegionId;
use crate::report::{Action, BlockRecord, Entry, Memory};
use crate::threads::{Grid, Wait, WarpIds};
use arrays::Arrays;
use tape::Tape;

/// How many of the latest entries are held.
const LATEST: usize = 1024;

#[derive(Default)]
pub struct Recorder {
    only_block: Option<[u32; 3]>,
    tape: Tape,
    arrays: Arrays,
    latest: VecDeque<Entry>,
    company: Company,
    launches: usize,
    /// The current launch's first entry, and how many of its findings have been noted.
    first_entry: usize,
    findings: usize,
}

/// The blocks that have started since none was running. They are the last of the recording's.
#[derive(Default)]
struct Company {
    numbers: FxHashMap<[u32; 3], usize>,
    running: usize,
    last_to_run: Option<usize>,
    /// The accesses and barriers that each has lost since its last entry on the tape.
    lost: FxHashMap<usize, [u64; 2]>,
    is_on_tape: bool,
}

impl Recorder {
    pub fn new(room: usize, only_block: Option<[u32; 3]>) -> Self {
        Self { only_block, tape: Tape::new(room), ..Self::default() }
    }

    fn note(&mut self, entry: Entry) {
        if self.tape.has_room() {
            return self.keep(entry);
        }
        self.latest.push_back(entry);
        self.let_go_all_but(LATEST);
    }

    fn keep(&mut self, entry: Entry) {
        self.arrays.disown_stale(&mut self.tape);
        self.tape.add(entry);
        self.company.is_on_tape = true;
    }

    fn let_go_all_but(&mut self, count: usize) {
        for entry in self.latest.drain(..self.latest.len().saturating_sub(count)) {
            let (block, kind) = match entry {
                Entry::Access { block, pattern, .. } if pattern.action == Action::Read => {
                    (block, 0)
                }
                Entry::Access { block, pattern, origin, .. } => {
                    let made = pattern.touches.iter().filter(|touch| touch.slot.is_some());
                    let offsets = made.map(|touch| origin.wrapping_add(touch.offset));
                    self.arrays.lose(pattern.array, offsets, pattern.bytes);
                    (block, 0)
                }
                Entry::Barrier { block, .. } => (block, 1),
                _ => continue,
            };
            self.company.lost.entry(block).or_default()[kind] += 1;
        }
    }

    fn keep_latest(&mut self) {
        let (mut lost, blocks) = (std::mem::take(&mut self.company.lost), self.company_blocks());
        // One block's lost writes may have been to another's shared memory.
        for block in if lost.is_empty() { 0..0 } else { blocks } {
            let [accesses, barriers] = lost.remove(&block).unwrap_or_default();
            self.tape.add(Entry::Gap { block, accesses, barriers });
        }
        std::mem::take(&mut self.latest).into_iter().for_each(|entry| self.keep(entry));
    }

    fn company_blocks(&self) -> std::ops::Range<usize> {
        let end = self.tape.recording.blocks.len();
        end - self.company.numbers.len()..end
    }

    /// Notes the findings up to this many, at the block that ran last.
    fn note_findings(&mut self, count: usize, element_bytes: Option<usize>) {
        let new = std::mem::replace(&mut self.findings, count)..count;
        let Some(block) = self.company.last_to_run.filter(|_| !new.is_empty()) else { return };
        // These are the findings' numbers for now, and become the faults' when the launch ends.
        new.for_each(|n| self.note(Entry::Fault { block, number: Some(n), element_bytes }));
        if self.tape.has_reserve() {
            self.keep_latest();
        }
    }

    fn part_company(&mut self) {
        if !self.company.is_on_tape || !self.tape.has_reserve() {
            self.let_go_all_but(0);
        }
        match self.company.is_on_tape {
            true => self.keep_latest(),
            false => {
                let first = self.company_blocks().start;
                self.tape.recording.blocks.truncate(first);
            }
        }
        self.company = Company::default();
    }
}

impl Viewer for Recorder {
    fn launching(&mut self, grid: &Grid, global: &Storage) {
        self.launches += 1;
        self.tape.recording.total_blocks += grid.shape.blocks();
        (self.first_entry, self.findings) = (self.tape.recording.entries.len(), 0);
        self.arrays.distrust(global);
    }

    fn starting(&mut self, grid: &Grid, cluster: u64, global: &Storage) {
        let shape = &grid.shape;
        self.tape.recording.started_blocks += shape.blocks_per_cluster as u64;
        let blocks = (0..shape.blocks_per_cluster).map(|rank| shape.block_at(cluster, rank));
        // A block comes with its cluster, which may fill its shared memory.
        if self.only_block.is_some_and(|only| blocks.clone().all(|block| block != only)) {
            return;
        }
        if self.tape.has_room() {
            self.arrays.refresh(global, &mut self.tape);
        }
        for block in blocks {
            let records = &mut self.tape.recording.blocks;
            let number = records.len();
            records.push(BlockRecord { launch: self.launches - 1, block, size: shape.block });
            self.company.numbers.insert(block, number);
            self.company.running += 1;
            self.note(Entry::Start { block: number });
        }
    }

    fn found(&mut self, findings: usize) {
        self.note_findings(findings, None);
    }

    fn instruction(&mut self, event: &Event) {
        self.company.last_to_run = self.company.numbers.get(&event.at.ids.block).copied();
    }

    fn accessed(&mut self, event: &Event, access: &Access) {
        let (region, Event { at, .. }) = (access.region, event);
        let is_of_no_interest = access.action == Action::Read && self.company.last_to_run.is_none();
        if is_of_no_interest || region.memory == Memory::Constant || region.name == RESERVED_SHARED
        {
            return;
        }
        let array = self.arrays.number_of_accessed(event, access);
        let Some(block) = self.company.last_to_run else {
            let offsets = (event.lanes - access.refused).iter().map(|lane| access.offsets[lane]);
            return self.arrays.lose(array, offsets, access.bytes());
        };
        let owner = match access.id {
            RegionId::Shared(index) => {
                let rank = index / at.grid.kernel.shared.len();
                self.company.numbers[&at.grid.shape.block_at(at.ids.cluster, rank)]
            }
            RegionId::Global(_) => block,
        };
        let location = self.tape.location(event.location);
        let (pattern, origin, values) = access::describe(event, access, array, location);
        self.note(Entry::Access { block, owner, pattern: pattern.into(), origin, values });
        if let Some(&(_, last)) = access.findings.last() {
            self.note_findings(last + 1, Some(region.element_bytes(access.ty)));
        }
    }

    fn barrier_passed(&mut self, block: [u32; 3], location: &Location) {
        if let Some(&block) = self.company.numbers.get(&block) {
            let location = self.tape.location(location);
            self.note(Entry::Barrier { block, location });
        }
    }

    fn block_finished(&mut self, ids: &WarpIds) {
        if self.company.numbers.contains_key(&ids.block) {
            self.company.running -= 1;
            if self.company.running == 0 {
                self.part_company();
            }
        }
    }

    fn stopped(&mut self, Event { at, location, lanes, .. }: &Event) {
        let Some(&block) = self.company.numbers.get(&at.ids.block) else { return };
        let (warp, location) = (at.ids.warp_in_block, self.tape.location(location));
        let is_free = matches!(at.path.wait, Wait::Ready | Wait::Yielded);
        let waits = !is_free || matches!(at.instruction.op, Op::Barrier(_));
        self.keep_latest();
        self.keep(Entry::Stopped { block, warp, lanes: lanes.0, location, waits });
    }

    fn launched(&mut self, grid: &Grid, reports: &[Option<usize>]) {
        self.note_findings(reports.len(), None);
        self.part_company();
        for entry in &mut self.tape.recording.entries[self.first_entry..] {
            if let Entry::Fault { number, .. } = entry {
                *number = number.and_then(|finding| reports[finding]);
            }
        }
        self.arrays.guess_types(grid.program);
    }

    fn finish(self: Box<Self>, global: &Storage, views: &mut Views) {
        let Self { mut tape, mut arrays, .. } = *self;
        tape.make_room_for_last_contents();
        arrays.refresh(global, &mut tape);
        arrays.disown_stale(&mut tape);
        tape.recording.arrays = arrays.into_list();
        views.recording = Some(tape.recording);
    }
}
