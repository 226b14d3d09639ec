//! Shows `y[i] += x[i]` to be free of races with no history.
//!
//! A read is held back for a while before it is marked. If the same threads then write the same bytes,
//! the write's mark stands for both, since whatever races with the read races with the write.
//! Their write is remembered for a while too, so that they may come back to it in a loop.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::checks::byte_set::ByteSet;
use crate::kernel::instruction::Strength;
use crate::lanes::Lanes;
use crate::memory::Class;
use crate::threads::At;

/// Enough for one by each warp of a block.
const MOST_HELD: usize = 32;
/// Enough for a tile of sums in each warp.
const MOST_REMEMBERED: usize = 256;

/// Threads of one warp, and the neighbouring elements that they are on.
#[derive(Clone, PartialEq)]
struct Owned {
    cluster: u64,
    warp: usize,
    lanes: Lanes,
    bytes: Range<usize>,
}

#[derive(Default)]
pub struct InPlace {
    reads: VecDeque<Owned>,
    /// Those of the cluster that wrote last, by their first byte.
    writes: FxHashMap<usize, Owned>,
    writer: u64,
    /// How many have been remembered since one was last of use.
    in_vain: usize,
}

impl InPlace {
    /// Marks a plain read or write, or holds it back. Says whether it may race with an earlier one.
    #[inline(always)]
    pub fn note(
        &mut self,
        [reads, .., writes]: &mut [ByteSet; 4],
        at: At,
        class: Class,
        owners: Option<Lanes>,
        bytes: Range<usize>,
    ) -> bool {
        let (cluster, warp, op) = (at.ids.cluster, at.ids.warp, at.instruction.op.as_memory());
        // These two kinds are at fault even after their own thread's access.
        let owners = owners.filter(|_| op.is_none_or(|op| !op.is_stored_once));
        let is_coherent = op.is_some_and(|op| op.strength == Strength::Plain);
        let owned = owners.map(|lanes| Owned { cluster, warp, lanes, bytes: bytes.clone() });
        let may_repeat = owned.as_ref().filter(|_| is_coherent);
        if may_repeat.is_some_and(|it| self.writes.get(&bytes.start) == Some(it)) {
            self.in_vain = 0;
            return false;
        } else if class == Class::Write {
            may_repeat.inspect(|it| self.remember(it));
            self.reads.retain(|read| Some(read) != owned.as_ref());
            let overlaps = |it: &Owned| it.bytes.start < bytes.end && bytes.start < it.bytes.end;
            let is_read = self.reads.iter().any(overlaps) || reads.any_in(bytes.clone());
            return writes.insert(bytes) || is_read;
        }
        let marked = match owned {
            Some(owned) => {
                self.reads.push_back(owned);
                let is_full = self.reads.len() > MOST_HELD;
                self.reads.pop_front_if(|_| is_full).map(|it| it.bytes)
            }
            None => Some(bytes.clone()),
        };
        if let Some(marked) = marked {
            reads.insert(marked);
        }
        writes.any_in(bytes)
    }

    fn remember(&mut self, write: &Owned) {
        if std::mem::replace(&mut self.writer, write.cluster) != write.cluster {
            self.writes.clear();
        }
        if self.writes.len() < MOST_REMEMBERED && self.in_vain < 4 * MOST_REMEMBERED {
            self.in_vain += 1;
            self.writes.insert(write.bytes.start, write.clone());
        }
    }

    pub fn mark_all(&mut self, [reads, ..]: &mut [ByteSet; 4]) {
        self.reads.drain(..).for_each(|it| _ = reads.insert(it.bytes));
    }
}
