//! Finds the registers of a function that some path reads before anything has written them.
//!
//! That is no fault yet, since a thread may never take the path or use the value. It tells the check
//! of [taint](crate::checks::taint) which registers to follow, and through which instructions.

use rustc_hash::FxHashMap;

use super::flow;
use super::instruction::{Instruction, Op, Pc, Slot};

/// A function with more branches times registers than this is not looked at.
const MOST_WORK: usize = 1 << 30;

/// `code` is one function, which starts at `start` in the program. Marks its instructions too.
pub fn find(code: &mut [Instruction], start: Pc, registers: usize) -> Option<Vec<u32>> {
    let branches = (0..code.len()).map(|at| flow::successors(code, at, start).len().max(1) - 1);
    if branches.sum::<usize>().saturating_mul(registers) > MOST_WORK {
        return None;
    }
    let mut order: Vec<usize> = (0..code.len()).filter(|&at| code[at].rank != 0).collect();
    order.sort_by_key(|&at| code[at].rank);

    // Going round a loop only writes more, so one pass in the order of the ranks sees every case.
    let mut unwritten_at = FxHashMap::from_iter([(0, vec![u64::MAX; registers.div_ceil(64)])]);
    let mut may_be_undefined = vec![false; registers];
    for at in order {
        let (Some(mut unwritten), instruction) = (unwritten_at.remove(&at), &code[at]) else {
            continue;
        };
        for register in read_by(instruction) {
            may_be_undefined[register] |= unwritten[register / 64] >> (register % 64) & 1 != 0;
        }
        // A helper's result is read only under the same guard.
        if instruction.guard.is_none() || instruction.helper {
            instruction
                .outputs
                .iter()
                .for_each(|&to| unwritten[to as usize / 64] &= !(1 << (to % 64)));
        }
        let mut onward = flow::successors(code, at, start);
        onward.retain(|&next| code[next].rank > instruction.rank);
        for (next, unwritten) in onward.iter().zip(std::iter::repeat_n(unwritten, onward.len())) {
            match unwritten_at.get_mut(next) {
                Some(other) => other.iter_mut().zip(unwritten).for_each(|(all, one)| *all |= one),
                None => _ = unwritten_at.insert(*next, unwritten),
            }
        }
    }
    let undefined =
        (0..registers as u32).filter(|&it| may_be_undefined[it as usize]).collect::<Vec<_>>();
    if !undefined.is_empty() {
        mark_all_that_may_meet(code, may_be_undefined);
    }
    Some(undefined)
}

/// For each register, those that are computed from it.
pub fn made_from(code: &[Instruction], registers: usize) -> Vec<Vec<u32>> {
    let mut made_from = vec![Vec::new(); registers];
    for it in code.iter().filter(|it| matches!(it.op, Op::Compute(_) | Op::Collective(_))) {
        read_by(it).for_each(|register| made_from[register].extend(&it.outputs));
    }
    made_from
}

/// Marks each register that is made from one with a mark.
pub fn spread_marks(made_from: &[Vec<u32>], is_marked: &mut [bool]) {
    let mut pending: Vec<usize> = (0..is_marked.len()).filter(|&it| is_marked[it]).collect();
    while let Some(register) = pending.pop() {
        let made = made_from[register].iter().map(|&made: &u32| made as usize);
        pending.extend(made.filter(|&made| !std::mem::replace(&mut is_marked[made], true)));
    }
}

fn mark_all_that_may_meet(code: &mut [Instruction], mut may_be_undefined: Vec<bool>) {
    spread_marks(&made_from(code, may_be_undefined.len()), &mut may_be_undefined);
    for instruction in code {
        let outputs = instruction.outputs.iter().map(|&to| to as usize);
        let meets_one =
            read_by(instruction).chain(outputs).any(|register| may_be_undefined[register]);
        instruction.may_be_undefined = meets_one;
    }
}

pub fn read_by(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let slots = instruction.inputs.iter().copied().chain(instruction.guard.map(|(slot, _)| slot));
    slots.filter_map(|slot| if let Slot::Register(it) = slot { Some(it as usize) } else { None })
}
