//! A low estimate of how many of the hardware's registers a function needs.
//!
//! PTX has as many registers as it likes, and ptxas reorders and recomputes freely to need few. What
//! it cannot avoid holding are the values that a loop carries from one pass to the next, and those
//! that are loaded before a loop or a barrier and first used after its start.

use super::instruction::{Instruction, Op, Pc};
use super::undefined::read_by;

/// For addresses, counters and the stack pointer.
const OVERHEAD: u32 = 4;
/// How many loops and barriers are looked at.
const MOST_PLACES: usize = 256;

/// When a register is first written and first read, as ranks.
#[derive(Clone, Copy)]
struct Life {
    written: u32,
    read: u32,
    writes: u32,
    is_loaded: bool,
}

/// `code` is one function, which starts at `start`. `words` is each register's width, in 32 bits.
pub fn estimate(code: &[Instruction], start: Pc, words: &[u32]) -> u32 {
    let unused = Life { written: u32::MAX, read: u32::MAX, writes: 0, is_loaded: false };
    let mut lives = vec![unused; words.len()];
    for instruction @ Instruction { op, outputs, rank, .. } in code {
        read_by(instruction).for_each(|it| lives[it].read = lives[it].read.min(*rank));
        for life in outputs.iter().map(|&to| to as usize) {
            let life = &mut lives[life];
            (life.written, life.writes) = (life.written.min(*rank), life.writes + 1);
            life.is_loaded |= matches!(op, Op::Memory(_));
        }
    }
    // The ranks that a place spans, and whether it is a loop.
    let places = code.iter().filter_map(|&Instruction { ref op, rank, .. }| match *op {
        Op::Branch(target) => Some((code[(target - start) as usize].rank..=rank, true)),
        Op::Barrier(_) => Some((rank..=u32::MAX - 1, false)),
        _ => None,
    });
    let held_at = |(ranks, is_loop): (std::ops::RangeInclusive<u32>, bool)| {
        let is_held = |life: &Life| {
            (life.is_loaded || is_loop && life.writes > 1)
                && life.written < *ranks.start()
                && ranks.contains(&life.read)
        };
        lives.iter().zip(words).filter(|(life, _)| is_held(life)).map(|(_, words)| words).sum()
    };
    let places = places.filter(|(ranks, _)| !ranks.is_empty()).take(MOST_PLACES);
    places.map(held_at).max().unwrap_or(0u32) + OVERHEAD
}
