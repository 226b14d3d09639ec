//! Finds the instructions that could meet a result of `wgmma` before it has been waited for.

use super::instruction::{Collective, Instruction, Op, Program};
use super::undefined::read_by;
use crate::alu::Function;

/// Says so for each instruction.
pub fn find(program: &Program) -> Vec<bool> {
    let code = &program.code;
    let is_product = |it: &Instruction| matches!(it.op, Op::Collective(Collective::Wgmma(_)));
    let start = program.routines[program.entry].start.unwrap_or_default() as usize;
    let starts = program.routines.iter().filter_map(|it| Some(it.start? as usize));
    let end = starts.filter(|&it| it > start).min().unwrap_or(code.len());
    // A function could return with one in flight, in registers that the next call is given.
    if code[..start].iter().chain(&code[end..]).any(is_product) {
        return vec![true; code.len()];
    }

    let (own, mut may_hold) =
        (&code[start..end], vec![false; program.routines[program.entry].registers]);
    let is_move =
        |it: &Instruction| matches!(it.op, Op::Compute(it) if it.function == Function::Move);
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for it in own {
            if is_product(it) || is_move(it) && read_by(it).any(|register| may_hold[register]) {
                for &output in &it.outputs {
                    has_grown |= !std::mem::replace(&mut may_hold[output as usize], true);
                }
            }
        }
    }
    let names_one = |it: &Instruction| {
        read_by(it)
            .chain(it.outputs.iter().map(|&it| it as usize))
            .any(|register| may_hold[register])
    };
    (0..code.len()).map(|pc| (start..end).contains(&pc) && names_one(&code[pc])).collect()
}
