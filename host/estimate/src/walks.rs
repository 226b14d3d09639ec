//! Threads that each walk along a row of their own keep a line of the cache busy for many passes.
//! If they store as they go, and L2 cannot hold a line for each, every store goes to DRAM.

use crate::caches::{self, L2, Touch};

/// Rows that share their lines are so short that a warp is soon done with them.
const FEWEST_LINES: usize = 17;

/// One warp's.
#[derive(Default)]
pub struct Walks {
    /// For each instruction's tally, the first line that it touched last time.
    last_lines: Vec<(u32, u64)>,
    /// For each array, how many of its lines the warp keeps coming back to.
    arrays: Vec<(usize, usize)>,
}

impl Walks {
    /// Says whether the access has come back to the lines that it touched last time.
    pub fn step(&mut self, tally: u32, array: usize, touches: &[Touch]) -> bool {
        let is_back = touches.len() >= FEWEST_LINES
            && replace(&mut self.last_lines, tally, touches[0].line) == Some(touches[0].line);
        if is_back {
            replace(&mut self.arrays, array, touches.len());
        }
        is_back
    }

    /// The room that its lines take in L2.
    pub fn bytes(&self, l2: &L2) -> f64 {
        let lines = self.arrays.iter().map(|&(array, lines)| lines as f64 * l2.privacy(array));
        lines.sum::<f64>() * caches::dram_bytes(1)
    }
}

fn replace<K: PartialEq, V>(pairs: &mut Vec<(K, V)>, key: K, value: V) -> Option<V> {
    match pairs.iter_mut().find(|pair| pair.0 == key) {
        Some(pair) => Some(std::mem::replace(&mut pair.1, value)),
        None => {
            pairs.push((key, value));
            None
        }
    }
}
