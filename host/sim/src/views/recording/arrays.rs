//! The arrays of a recording: which is which, what they hold, and of what type that is.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use warplab_ptx::Type;

use super::access::{held, means};
use super::tape::Tape;
use crate::checks::Storage;
use crate::checks::types::{Visit, guess};
use crate::kernel::instruction::Program;
use crate::memory::{Region, RegionId};
use crate::report::{Entry, FREED, Means, Memory, RecordedArray};
use crate::views::viewer::{Access, Event};

#[derive(Default)]
pub struct Arrays {
    list: Vec<RecordedArray>,
    numbers: FxHashMap<u64, usize>,
    /// The bytes of global arrays that may have changed in ways that are not on the tape.
    stale: BTreeMap<usize, Range<usize>>,
    /// The current launch's instructions that have touched each array.
    visits: FxHashSet<Visit>,
    /// A hash of each launch's visits. The same ones would lead to the same guesses.
    weighed: FxHashSet<u64>,
    /// How each array was first accessed, for want of anything better.
    accessed_as: FxHashMap<usize, Type>,
}

impl Arrays {
    /// `home` is a global array's region, or a shared array's kernel: all blocks' copies are one.
    fn number(&mut self, region: &Region, home: usize) -> usize {
        let Region { name, memory, start, declared, .. } = region;
        let bytes = region.bytes.len();
        let key = FxBuildHasher.hash_one((home, name, memory, start, bytes));
        *self.numbers.entry(key).or_insert_with(|| {
            let buffer = declared.and(region.buffer.as_ref());
            self.list.push(RecordedArray {
                name: name.clone(),
                memory: *memory,
                bytes,
                start: *start,
                buffer: buffer.map(|buffer| (buffer.number, buffer.shape.clone())),
                element: *declared,
                is_guess: declared.is_none(),
            });
            self.stale
                .extend((*memory == Memory::Global).then_some((self.list.len() - 1, 0..bytes)));
            self.list.len() - 1
        })
    }

    pub fn number_of_accessed(&mut self, event: &Event, access: &Access) -> usize {
        let home = match access.id {
            RegionId::Global(index) => index,
            RegionId::Shared(_) => event.at.grid.program.entry,
        };
        let (array, &Access { action, ty, .. }) = (self.number(access.region, home), access);
        self.accessed_as.entry(array).or_insert(ty);
        if means(event, access) != Means::Mbarrier {
            self.visits.insert(Visit { array, pc: event.at.path.pc, action, ty });
        }
        array
    }

    /// For a write that is not kept, of this many bytes at each offset.
    pub fn lose(&mut self, array: usize, offsets: impl Iterator<Item = i64>, bytes: usize) {
        for start in offsets.take_while(|_| self.list[array].memory == Memory::Global) {
            let (start, end) = (start as usize, start as usize + bytes);
            let stale = self.stale.entry(array).or_insert(start..end);
            *stale = stale.start.min(start)..stale.end.max(end);
        }
    }

    /// Between launches, the host may have written anything but an input.
    pub fn distrust(&mut self, global: &Storage) {
        for (index, region) in lasting(global) {
            let array = self.number(region, index);
            if !region.buffer.as_ref().is_some_and(|buffer| buffer.is_input) {
                self.stale.insert(array, 0..region.bytes.len());
            }
        }
    }

    /// Puts on the tape what the stale arrays hold now.
    pub fn refresh(&mut self, global: &Storage, tape: &mut Tape) {
        if self.stale.is_empty() {
            return;
        }
        for (index, region) in lasting(global) {
            let array = self.number(region, index);
            if self.stale.remove(&array).is_some() {
                let length = region.bytes.len().min(tape.room_for_contents() / 16 * 16);
                let bytes = held(region, global.unset(index), 0, length).collect();
                tape.add(Entry::Contents { array, bytes });
            }
        }
    }

    /// Puts on the tape that nothing is known of them.
    pub fn disown_stale(&mut self, tape: &mut Tape) {
        while let Some((array, bytes)) = self.stale.pop_first() {
            tape.add(Entry::Lost { array, bytes });
        }
    }

    pub fn guess_types(&mut self, program: &Program) {
        let mut visits: Vec<Visit> = self.visits.drain().collect();
        visits.sort_by_key(|visit| (visit.array, visit.pc));
        let is_wanted = visits.iter().any(|visit| self.list[visit.array].element.is_none());
        if is_wanted && self.weighed.insert(FxBuildHasher.hash_one(&visits)) {
            for (array, ty) in guess(program, &visits, |array| self.list[array].element) {
                self.list[array].element = Some(ty);
            }
        }
    }

    pub fn into_list(mut self) -> Vec<RecordedArray> {
        for (array, ty) in self.accessed_as {
            self.list[array].element.get_or_insert(ty);
        }
        self.list
    }
}

/// The buffers and variables, with their regions' numbers.
fn lasting(global: &Storage) -> impl Iterator<Item = (usize, &Region)> {
    let all = (0..global.regions.len()).map(|index| (index, &global.regions[index]));
    all.filter(|(_, it)| it.memory == Memory::Global && !it.is_allocation && it.name != FREED)
}
