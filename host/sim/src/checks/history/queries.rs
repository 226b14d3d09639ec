//! What the further rules and the ledger ask of a history.

use super::cells::{self, Cells};
use super::{Conflict, Group, History, Visit};
use crate::checks::byte_set::ByteSet;
use crate::checks::epoch::Epoch;
use crate::memory::Class;

impl History {
    /// For each lane of a visit, the first access of these classes to its cells that `judge` has
    /// something to say of. Of a group, only the two ends are looked at.
    pub fn search<T>(
        &self,
        visit: &Visit,
        classes: &[Class],
        judge: impl Fn(usize, Epoch) -> Option<T>,
    ) -> Vec<(Conflict, T)> {
        let mut found = Vec::new();
        'lanes: for lane in visit.lanes.iter() {
            let start = visit.offsets[lane] as usize;
            for offset in (start..start + visit.size).step_by(1 << self.cells.shift.unwrap_or(0)) {
                let Some(cell) = self.cells.find(offset) else { continue };
                for &class in classes {
                    for word in self.ends_of(class, cell).into_iter().filter(|&word| word != 0) {
                        let earlier = visit.by.format.unpack(word);
                        if let Some(verdict) = judge(lane, earlier) {
                            found.push((Conflict { lane, offset, earlier, class }, verdict));
                            continue 'lanes;
                        }
                    }
                }
            }
        }
        found
    }

    #[inline(always)]
    fn ends_of(&self, class: Class, cell: usize) -> [u64; 2] {
        match self.groups.get(class as usize) {
            Some(group) => group.ends.get(cell).copied().unwrap_or_default(),
            None => [self.writes.get(cell).copied().unwrap_or_default(), 0],
        }
    }

    /// Forgets a buffer's accesses, but for which bytes had those of each class.
    pub fn retire(&mut self, marks: &mut [ByteSet; 4]) {
        fn mark<T>(
            cells: &Cells,
            of_class: &[T],
            is_used: impl Fn(&T) -> bool,
            marks: &mut ByteSet,
        ) {
            let shift = cells.shift.unwrap_or(0);
            for (start, page) in cells.pages().zip(of_class.chunks(cells::PAGE >> shift)) {
                match page.iter().filter(|cell| is_used(cell)).count() {
                    0 => {}
                    used if used == page.len() => _ = marks.insert(start..start + cells::PAGE),
                    _ => {
                        let mut start = start;
                        for run in page.chunk_by(|a, b| is_used(a) == is_used(b)) {
                            let bytes = start..start + (run.len() << shift);
                            start = bytes.end;
                            _ = is_used(&run[0]) && marks.insert(bytes);
                        }
                    }
                }
            }
        }
        mark(&self.cells, &self.writes, |&write| write != 0, &mut marks[Class::Write as usize]);
        self.writes.clear();
        for (group, marks) in self.groups.iter_mut().zip(marks) {
            mark(&self.cells, &group.ends, |ends| ends[0] != 0, marks);
            group.ends.clear();
            *group = Group { ends: std::mem::take(&mut group.ends), ..Group::default() };
        }
        self.cells.forget_pages();
    }
}
