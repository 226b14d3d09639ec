//! Which stream has to wait for which.
//!
//! Borrows end when a call returns, and its work may not even have begun. So each allocation
//! remembers who has used it. A read waits for the last write, and a write for that and every read since.

use rustc_hash::FxHashMap;

use crate::backend::Queue;

/// An allocation, by its address, and whether some work may write it.
#[derive(Clone, Copy)]
pub struct Use {
    pub allocation: u64,
    pub writes: bool,
}

/// An entry outlives its allocation, so whoever gets that memory next waits too.
#[derive(Default)]
pub struct Hazards(FxHashMap<u64, Users>);

#[derive(Default)]
struct Users {
    writer: Option<Queue>,
    /// Each has waited for the writer.
    readers: Vec<Queue>,
}

impl Hazards {
    /// Notes the uses of some work, and returns the other queues that it has to wait for.
    pub fn note(&mut self, queue: Queue, uses: impl Iterator<Item = Use>) -> Vec<Queue> {
        let mut earlier = Vec::new();
        let mut wait_for = |other: Queue| {
            if other != queue && !earlier.contains(&other) {
                earlier.push(other);
            }
        };
        for Use { allocation, writes } in uses {
            let users = self.0.entry(allocation).or_default();
            if writes {
                let all = users.writer.replace(queue).into_iter().chain(users.readers.drain(..));
                all.for_each(&mut wait_for);
            } else if !users.readers.contains(&queue) {
                users.writer.into_iter().for_each(&mut wait_for);
                users.readers.push(queue);
            }
        }
        earlier
    }

    pub fn writer(&self, allocation: u64) -> Option<Queue> {
        self.0.get(&allocation)?.writer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_side_by_side_and_a_write_goes_alone() {
        let mut hazards = Hazards::default();
        let mut waits = |queue, allocation, writes| -> Vec<usize> {
            let earlier = hazards.note(Queue(queue), [Use { allocation, writes }].into_iter());
            earlier.iter().map(|queue| queue.0).collect()
        };
        assert_eq!(waits(1, 7, true), []);
        assert_eq!([waits(2, 7, false), waits(3, 7, false)], [[1], [1]]);
        assert_eq!([waits(2, 7, false), waits(1, 7, false), waits(2, 8, true)], [[]; 3]);
        assert_eq!(waits(3, 7, true), [1, 2]);
        assert_eq!(waits(2, 7, false), [3]);
    }
}
