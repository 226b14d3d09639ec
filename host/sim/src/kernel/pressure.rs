//! Estimates of how many of the hardware's registers a function needs.
//!
//! PTX has as many registers as it likes, and ptxas reorders and recomputes freely to need few. What
//! it cannot avoid holding are the values that a loop carries from one pass to the next, and those
//! that are loaded before a loop or a barrier and first used after its start.

use super::instruction::{Collective, Instruction, Op, Pc, Program, Special};
use super::undefined::read_by;
use super::{flow, loops};

/// For addresses, counters and the stack pointer.
const OVERHEAD: u32 = 4;
/// How many loops and barriers are looked at.
const MOST_PLACES: usize = 256;
/// Keeps the search short in a kernel of any size.
const MOST_STEPS: usize = 50_000_000;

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

/// What ptxas is likely to give a kernel: the most values that are alive at once, and some room.
pub fn likely_registers(program: &Program) -> u32 {
    let routine = &program.routines[program.entry];
    let start = routine.start.unwrap_or_default();
    let code = loops::function_around(program, start);
    let (mut previous, mut readers) = (vec![vec![]; code.len()], vec![vec![]; routine.registers]);
    // What is made from the arguments and the block's position needs no register in each thread.
    let mut varies = vec![false; routine.registers];
    for (at, it) in code.iter().enumerate() {
        flow::successors(code, at, start).into_iter().for_each(|to| previous[to].push(at));
        read_by(it).for_each(|from| readers[from].push(at));
        let is_own =
            matches!(it.op, Op::Memory(_) | Op::Collective(_) | Op::Special(Special::Thread(_)))
                || read_by(it).any(|from| varies[from]);
        it.outputs.iter().for_each(|&to| varies[to as usize] |= is_own);
    }
    // Goes back from each register's readers to its writers.
    let (mut alive, mut visited_for) = (vec![0; code.len()], vec![usize::MAX; code.len()]);
    let mut steps = 0..MOST_STEPS;
    for (register, mut pending) in readers.into_iter().enumerate().filter(|it| varies[it.0]) {
        // A `wgmma` adds to its outputs.
        let writes = |it: &Instruction| {
            it.outputs.contains(&(register as u32))
                && !matches!(it.op, Op::Collective(Collective::Wgmma(_)))
        };
        while let Some((at, _)) = pending.pop().zip(steps.next()) {
            if std::mem::replace(&mut visited_for[at], register) != register {
                alive[at] += routine.words[register];
                pending.extend(previous[at].iter().filter(|&&from| !writes(&code[from])));
            }
        }
    }
    let needed = alive.into_iter().max().unwrap_or(0) + OVERHEAD;
    // Up to 32 cost no occupancy, so ptxas spends them on moving loads up.
    needed.max((needed * 3 / 2).min(32))
}
