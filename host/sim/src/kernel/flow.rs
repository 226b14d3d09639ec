//! What can be told about a function by following its branches and its registers.
//!
//! When a warp's lanes go different ways, the machine always runs those at the lowest rank. The
//! ranks put each instruction after all that can lead to it, and a loop's exits after its whole
//! body. So lanes wait for each other where their ways meet, as they do on a GPU, wherever the
//! compiler has placed the code.

use rustc_hash::{FxHashMap, FxHashSet};

use super::instruction::{Instruction, Op, Pc, Slot, Strength};
use crate::alu::Function;

/// `code` is one function, which starts at `start` in the program and ends with a return.
pub fn analyse(code: &mut [Instruction], start: Pc) {
    let next: Vec<Vec<usize>> = (0..code.len()).map(|at| successors(code, at, start)).collect();
    let mut previous = vec![Vec::new(); code.len()];
    for (from, targets) in next.iter().enumerate() {
        targets.iter().for_each(|&to| previous[to].push(from));
    }

    for (at, sources) in previous.iter().enumerate() {
        code[at].joins = sources.len() > 1 || at > 0 && may_pause(&code[at - 1].op);
    }
    // What the search visits first, it ranks last.
    let mut with_exits = loop_exits(&previous, &rank(&next));
    for (targets, next) in with_exits.iter_mut().zip(next) {
        targets.sort_unstable_by(|a, b| b.cmp(a));
        targets.extend(next);
    }
    for (instruction, rank) in code.iter_mut().zip(rank(&with_exits)) {
        instruction.rank = rank;
    }
    mark_multiply_adds(code);
    mark_polls(code);
    adopt_lines(code);
}

pub fn successors(code: &[Instruction], at: usize, start: Pc) -> Vec<usize> {
    let (targets, falls_through) = match &code[at].op {
        Op::Branch(target) => (std::slice::from_ref(target), false),
        Op::Switch(targets) => (&targets[..], false),
        Op::Return | Op::Exit | Op::Trap => (&[][..], false),
        _ => (&[][..], true),
    };
    let following = (falls_through || code[at].guard.is_some()).then_some(at + 1);
    targets.iter().map(|&target| (target - start) as usize).chain(following).collect()
}

/// Whether some lanes may be held up at it while others go on to the next instruction.
pub fn may_pause(op: &Op) -> bool {
    use Op::*;
    !matches!(op, Compute(_) | Memory(_) | Special(_) | LocalAddress { .. } | Nothing)
}

/// Numbers the nodes in reverse of the order in which a depth-first search leaves them.
fn rank(next: &[Vec<usize>]) -> Vec<u32> {
    let mut ranks = vec![0; next.len()];
    let mut seen = vec![false; next.len()];
    let mut remaining = next.len() as u32;
    let mut stack = vec![(0, next[0].iter())];
    seen[0] = true;
    while let Some((node, targets)) = stack.last_mut() {
        if let Some(&target) = targets.find(|&&target| !seen[target]) {
            seen[target] = true;
            stack.push((target, next[target].iter()));
        } else {
            ranks[*node] = remaining;
            remaining -= 1;
            stack.pop();
        }
    }
    ranks
}

/// For each instruction that starts a loop, where the loop is left for. A jump out of several
/// loops is listed for the outermost alone.
///
/// Inner loops are found first, and each then stands for its whole body. So every instruction is
/// visited once, however deep they nest.
fn loop_exits(previous: &[Vec<usize>], ranks: &[u32]) -> Vec<Vec<usize>> {
    let mut reachable: Vec<usize> = (0..ranks.len()).filter(|&at| ranks[at] != 0).collect();
    reachable.sort_unstable_by_key(|&at| ranks[at]);
    let is_head: Vec<bool> = (previous.iter().zip(ranks))
        .map(|(sources, &rank)| sources.iter().any(|&from| ranks[from] >= rank))
        .collect();
    let mut exits = vec![Vec::new(); ranks.len()];
    let mut nest = Nest((0..ranks.len()).collect());
    let mut note_ways_to = |at: usize, around: Option<usize>, nest: &mut Nest| {
        let sources = previous[at].iter().map(|&from| nest.outermost(from));
        let left = sources.filter(|&from| is_head[from] && from != at && Some(from) != around);
        left.for_each(|head| exits[head].push(at));
    };
    for &head in reachable.iter().rev().filter(|&&at| is_head[at]) {
        let (mut body, mut pending) = (FxHashSet::default(), previous[head].clone());
        while let Some(at) = pending.pop().map(|from| nest.outermost(from)) {
            if ranks[at] > ranks[head] && body.insert(at) {
                pending.extend(&previous[at]);
            }
        }
        body.iter().for_each(|&at| note_ways_to(at, Some(head), &mut nest));
        body.iter().for_each(|&at| nest.0[at] = head);
    }
    reachable.retain(|&at| nest.0[at] == at);
    reachable.iter().for_each(|&at| note_ways_to(at, None, &mut nest));
    exits
}

/// For each instruction, the head of a loop around it, or itself while none is known.
struct Nest(Vec<usize>);

impl Nest {
    /// Shortens the way as it goes.
    fn outermost(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }
}

/// ptxas fuses a multiplication with the addition after it, so both forms count alike.
fn mark_multiply_adds(code: &mut [Instruction]) {
    let function = |instruction: &Instruction| {
        let operation = match instruction.op {
            Op::Compute(operation) => Some(operation),
            Op::Memory(memory) => memory.update,
            _ => None,
        };
        operation.filter(|operation| operation.ty.is_float()).map(|operation| operation.function)
    };
    let adds =
        code.iter().filter(|i| matches!(function(i), Some(Function::Add | Function::Subtract)));
    let added: FxHashSet<Slot> = adds.flat_map(|add| add.inputs.iter().copied()).collect();
    for instruction in code {
        instruction.multiply_add = match function(instruction) {
            Some(Function::MultiplyAdd) => true,
            Some(Function::Multiply) => added.contains(&Slot::Register(instruction.outputs[0])),
            _ => false,
        };
    }
}

/// Tells a volatile load that watches a flag from one that fetches data.
fn mark_polls(code: &mut [Instruction]) {
    const LOOK_AHEAD: usize = 12;
    for at in 0..code.len() {
        let (before, after) = code.split_at_mut(at + 1);
        let Instruction { op: Op::Memory(load), outputs, .. } = &mut before[at] else { continue };
        if load.strength != Strength::Volatile {
            continue;
        }
        let mut derived: Vec<Slot> = outputs.iter().map(|&r| Slot::Register(r)).collect();
        for later in after.iter().take(LOOK_AHEAD) {
            if let Op::Branch(_) = later.op {
                if later.guard.is_some_and(|(guard, _)| derived.contains(&guard)) {
                    load.strength = Strength::Poll;
                }
                break;
            }
            if later.inputs.iter().any(|input| derived.contains(input)) {
                derived.extend(later.outputs.iter().map(|&r| Slot::Register(r)));
            }
        }
    }
}

/// Code that the compiler has hoisted or merged has no line. It takes that of the next use of its
/// result, or else that of the code before it.
fn adopt_lines(code: &mut [Instruction]) {
    let mut next_use = FxHashMap::default();
    for at in (0..code.len()).rev() {
        if code[at].location.file.is_none() {
            let used = code[at].outputs.iter().find_map(|&r| next_use.get(&Slot::Register(r)));
            let Some(&user): Option<&usize> = used else { continue };
            code[at].location = code[user].location.clone();
        }
        next_use.extend(code[at].inputs.iter().map(|&input| (input, at)));
    }
    let mut before = None;
    for Instruction { op, location, .. } in code {
        match &before {
            _ if location.file.is_some() => before = Some(location.clone()),
            // Several checks may share these, and only the running path knows which one failed.
            Some(line) if !matches!(op, Op::Trap | Op::Call(_)) => *location = line.clone(),
            _ => {}
        }
    }
}
