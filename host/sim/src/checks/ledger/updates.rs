//! Shows `y[i] += x[i]` to be free of races with no history.
//!
//! A read is held back for a while before it is marked. If the same threads then write the same bytes,
//! the write's mark stands for both, since whatever races with the read races with the write.

use std::collections::VecDeque;
use std::ops::Range;

use crate::checks::byte_set::ByteSet;
use crate::lanes::Lanes;
use crate::memory::Class;

/// Enough for one by each warp of a block.
const MOST_HELD: usize = 32;

/// Threads of one warp, which are on neighbouring elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Threads {
    pub cluster: u64,
    pub warp: usize,
    pub lanes: Lanes,
}

#[derive(Default)]
pub struct HeldReads(VecDeque<(Threads, Range<usize>)>);

impl HeldReads {
    /// Marks a plain read or write, or holds it back. Says whether it may race with an earlier one.
    #[inline(always)]
    pub fn note(
        &mut self,
        [reads, .., writes]: &mut [ByteSet; 4],
        class: Class,
        by: Option<Threads>,
        bytes: Range<usize>,
    ) -> bool {
        if class == Class::Write {
            self.0.retain(|(reader, read)| Some(*reader) != by || *read != bytes);
            let overlaps = |read: &Range<usize>| read.start < bytes.end && bytes.start < read.end;
            let is_read = self.0.iter().any(|it| overlaps(&it.1)) || reads.any_in(bytes.clone());
            return writes.insert(bytes) || is_read;
        }
        let marked = match by {
            Some(by) => {
                self.0.push_back((by, bytes.clone()));
                let is_full = self.0.len() > MOST_HELD;
                self.0.pop_front_if(|_| is_full).map(|it| it.1)
            }
            None => Some(bytes.clone()),
        };
        if let Some(marked) = marked {
            reads.insert(marked);
        }
        writes.any_in(bytes)
    }

    pub fn mark_all(&mut self, [reads, ..]: &mut [ByteSet; 4]) {
        self.0.drain(..).for_each(|(_, bytes)| _ = reads.insert(bytes));
    }
}
