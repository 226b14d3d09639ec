//! A program's loops, and the registers in them that count.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use warplab_ptx::Type;

use super::flow;
use super::instruction::{Instruction, Op, Pc, Program, Slot};
use crate::alu::Function;

pub struct Loop {
    /// Those of its body. See `flow`.
    pub ranks: RangeInclusive<u32>,
    /// The registers that may grow by the same amount in every pass.
    pub counters: Vec<u32>,
    /// The comparisons among those and values that do not change. One of them ends the loop, if
    /// counting does.
    pub tests: Vec<(Type, [Slot; 2])>,
    /// Whether a block's warps have to make the same number of passes.
    pub has_barrier: bool,
}

/// For each instruction that starts a loop, the rank at which the loop ends.
pub fn ends(program: &Program) -> Vec<Option<u32>> {
    let mut ends = vec![None; program.code.len()];
    // Code that nothing leads to has the rank 0.
    for (at, from) in program.code.iter().enumerate().filter(|(_, it)| it.rank > 0) {
        for to in flow::successors(&program.code, at, 0) {
            if program.code[to].rank <= from.rank {
                ends[to] = ends[to].max(Some(from.rank));
            }
        }
    }
    ends
}

/// The code of the function that an instruction is in.
pub fn function_around(program: &Program, pc: Pc) -> &[Instruction] {
    let starts = || program.routines.iter().filter_map(|routine| routine.start);
    let start = starts().filter(|&start| start <= pc).max().unwrap_or(0) as usize;
    let end = starts().filter(|&start| start > pc).min();
    &program.code[start..end.map_or(program.code.len(), |end| end as usize)]
}

impl Loop {
    pub fn at(program: &Program, head: Pc, end: u32) -> Self {
        let ranks = program.code[head as usize].rank..=end;
        let code = function_around(program, head);
        let body: Vec<_> = code.iter().filter(|it| ranks.contains(&it.rank)).collect();
        let mut writes = FxHashMap::<u32, u32>::default();
        body.iter().flat_map(|it| &it.outputs).for_each(|&to| *writes.entry(to).or_default() += 1);

        let mut erratic = FxHashSet::default();
        loop {
            let before = erratic.len();
            for it in &body {
                let is_steady = keeps_steps_even(&it.op)
                    && it.outputs.iter().all(|to| writes[to] == 1)
                    && !it.inputs.iter().any(|input| erratic.contains(input));
                erratic
                    .extend(it.outputs.iter().filter(|_| !is_steady).map(|&to| Slot::Register(to)));
            }
            if erratic.len() == before {
                break;
            }
        }
        let test = |it: &&Instruction| match (&it.op, &it.inputs[..]) {
            (Op::Compute(operation), &[a, b])
                if matches!(operation.function, Function::Compare(_))
                    && !erratic.contains(&Slot::Register(it.outputs[0])) =>
            {
                Some((operation.ty, [a, b]))
            }
            _ => None,
        };
        let is_counter = |to: &u32| !erratic.contains(&Slot::Register(*to));
        Self {
            counters: writes.into_keys().filter(is_counter).collect(),
            tests: body.iter().filter_map(test).collect(),
            has_barrier: body.iter().any(|it| match it.op {
                Op::Call(_) => program.has(|op| matches!(op, Op::Barrier(_))),
                _ => matches!(it.op, Op::Barrier(_)),
            }),
            ranks,
        }
    }
}

/// What wraps round, such as a remainder, looks even for a while and then is not.
fn keeps_steps_even(op: &Op) -> bool {
    use Function::*;
    let Op::Compute(operation) = op else {
        return matches!(op, Op::Special(_) | Op::LocalAddress { .. });
    };
    match operation.function {
        _ if operation.ty.is_float() => false,
        Convert { from, .. } => !from.is_float(),
        And => operation.ty == Type::Pred,
        Move | Select | Compare(_) | Add | Subtract | Negate | Not | Or | ShiftLeft => true,
        Multiply | MultiplyAdd | MultiplyWide => true,
        _ => false,
    }
}
