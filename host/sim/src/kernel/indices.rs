//! Finds the index registers: those that integer arithmetic makes from a thread's place and from
//! constants, and that owe nothing to memory. Only they are [compressed](crate::deltas).

use super::instruction::{Instruction, Op, Slot, Special};
use super::undefined::{made_from, spread_marks};
use crate::alu::Function;

/// How many registers are searched for a way round a loop.
const MOST_SEARCHED: usize = 64;

/// `code` is one function. `is_excluded` says for each register whether it is known to be none.
pub fn find(code: &[Instruction], mut is_excluded: Vec<bool>) -> Vec<bool> {
    for instruction in code {
        let may_make_one = match instruction.op {
            Op::Compute(operation) => operation.is_on_integers(),
            Op::Special(special) => special != Special::Clock,
            ref op => matches!(op, Op::LocalAddress { .. }),
        };
        for &output in instruction.outputs.iter().filter(|_| !may_make_one) {
            is_excluded[output as usize] = true;
        }
        // A float would only have to be written out again.
        if matches!(instruction.op, Op::Compute(it) if it.takes_floats()) {
            for &slot in &instruction.inputs {
                if let Slot::Register(register) = slot {
                    is_excluded[register as usize] = true;
                }
            }
        }
    }
    let made_from = made_from(code, is_excluded.len());
    exclude_scrambled(code, &made_from, &mut is_excluded);
    spread_marks(&made_from, &mut is_excluded);
    is_excluded.into_iter().map(|it| !it).collect()
}

/// A thread's number that a loop multiplies or shifts again and again, as for a hash or a random
/// number, has new deltas every time.
fn exclude_scrambled(code: &[Instruction], made_from: &[Vec<u32>], is_excluded: &mut [bool]) {
    use Function::*;
    let mut varies = vec![false; is_excluded.len()];
    for it in code.iter().filter(|it| matches!(it.op, Op::Special(Special::Thread(_)))) {
        varies[it.outputs[0] as usize] = true;
    }
    spread_marks(made_from, &mut varies);
    for instruction in code {
        let Op::Compute(operation) = instruction.op else { continue };
        let scrambles = matches!(
            operation.function,
            Multiply
                | MultiplyAdd
                | MultiplyWide
                | MultiplyHigh
                | ShiftLeft
                | ShiftRight
                | Funnel { .. }
        );
        let (result, mut factors) = (instruction.outputs[0], instruction.inputs.iter().take(2));
        let feeds_back = |slot: &Slot| matches!(*slot, Slot::Register(it) if varies[it as usize] && leads_to(made_from, result, it));
        if scrambles && !is_excluded[result as usize] && factors.any(feeds_back) {
            is_excluded[result as usize] = true;
        }
    }
}

fn leads_to(made_from: &[Vec<u32>], from: u32, to: u32) -> bool {
    let (mut found, mut searched) = (vec![from], 0);
    while let Some(&register) = found.get(searched).filter(|_| found.len() < MOST_SEARCHED) {
        for &made in made_from[register as usize].iter().take(MOST_SEARCHED) {
            if !found.contains(&made) {
                found.push(made);
            }
        }
        searched += 1;
    }
    found.contains(&to)
}
